/* The evaluator of seccomp filters agrees with the kernel, and survives what that would refuse. */
#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/util.h"
#include "libthread/filters.h"
#include "tests/support/served.h"
#include "tests/support/test.h"

enum {
	BODY = 24,
	CALLS = 48,
	PROBE = SYS_getppid
};

/* What a caller can tell apart. */
enum effect {
	KILLED,
	PASSED,
	REFUSED,
	TRAPPED,
	UNANSWERED
};

#define STEP(code, k) ((struct sock_filter)BPF_STMT(code, k))
#define ANY(...) \
	(((const uint32_t[]){ __VA_ARGS__ })[below(RS_COUNT(((const uint32_t[]){ __VA_ARGS__ })))])

static unsigned short seed[3] = { 1, 6, 16 };

static uint32_t below(uint32_t limit)
{
	return (uint32_t)jrand48(seed) % limit;
}

static uint32_t any_word(void)
{
	return below(2) ? (uint32_t)jrand48(seed)
			: ANY(0, 1, 2, 31, 32, 33, 64, 1U << 31, UINT32_MAX);
}

/* It may skip `room` instructions. */
static struct sock_filter any_step(uint32_t room)
{
	uint32_t source = ANY(BPF_K, BPF_X);

	switch (below(16)) {
	case 0:
	case 1:
	case 2:
		return STEP(BPF_LD | BPF_ABS, 4 * below(sizeof(struct seccomp_data) / 4));
	case 3:
		return STEP(ANY(BPF_LD, BPF_LDX) | ANY(BPF_IMM, BPF_LEN), any_word());
	case 4:
		return STEP(ANY(BPF_ST, BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM), ANY(0, 15));
	case 5:
		return STEP(BPF_MISC | ANY(BPF_TAX, BPF_TXA), 0);
	case 6:
		return STEP(BPF_ALU | ANY(BPF_LSH, BPF_RSH) | source, below(32));
	case 7:
		return below(2) ? STEP(BPF_ALU | BPF_NEG, 0)
				: STEP(BPF_ALU | BPF_DIV | source, any_word() | 1);
	case 8:
		if (below(4) != 0)
			return STEP(BPF_JMP | BPF_JA, below(room / 4 + 1));
		return STEP(BPF_RET | BPF_K,
			    ANY(SECCOMP_RET_ALLOW | 5, SECCOMP_RET_ERRNO | EDOM, SECCOMP_RET_TRAP,
				SECCOMP_RET_TRACE, SECCOMP_RET_USER_NOTIF));
	case 9:
	case 10:
		return (struct sock_filter)BPF_JUMP(
			BPF_JMP | ANY(BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET) | source, any_word(),
			(uint8_t)below(room / 2 + 1), (uint8_t)below(room / 2 + 1));
	default:
		return STEP(BPF_ALU | ANY(BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR) |
				    source,
			    any_word());
	}
}

static void add(struct rs_filters *filters, const struct sock_filter *steps, size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_true(rs_array_push(filters, steps[i]));
}

/* Its verdict on the probe is that bit of the body's result which the last argument names. */
static void add_any_program(struct rs_filters *filters)
{
	static const struct sock_filter before[] = {
		BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROBE, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_STX, 0),
		BPF_STMT(BPF_ST, 15),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
	};
	static const struct sock_filter after[] = {
		BPF_STMT(BPF_ST, 1),
		BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, args[5])),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_LD | BPF_MEM, 1),
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_X, 0),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 0, 2),
		BPF_STMT(BPF_LD | BPF_IMM, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_A, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
	};

	add(filters, &STEP(0, RS_COUNT(before) + BODY + RS_COUNT(after)), 1);
	add(filters, before, RS_COUNT(before));
	for (uint32_t i = 1; i <= BODY; i++) {
		const struct sock_filter step = any_step(BODY - i);

		add(filters, &step, 1);
	}
	add(filters, after, RS_COUNT(after));
}

struct trial {
	struct seccomp_data call;
	enum effect outcome;
};

static volatile sig_atomic_t trapped;

static void note_trap(int signal_number)
{
	trapped = signal_number;
}

static void try_call(struct trial *trial)
{
	const __u64 *arguments = trial->call.args;
	long result = PROBE;

	trapped = 0;
	__asm__ volatile("lea 1f(%%rip), %%rcx; mov %%rcx, (%1); mov 24(%2), %%r10\n"
			 "mov 32(%2), %%r8; mov 40(%2), %%r9; syscall; 1:"
			 : "+a"(result)
			 : "r"(&trial->call.instruction_pointer), "b"(arguments), "D"(arguments[0]),
			   "S"(arguments[1]), "d"(arguments[2])
			 : "rcx", "r8", "r9", "r10", "r11", "memory");
	trial->outcome = trapped           ? TRAPPED
			 : result >= 0     ? PASSED
			 : result == -EDOM ? REFUSED
					   : UNANSWERED;
}

static void ask_kernel(const struct rs_filters *filters, struct trial *trials)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		signal(SIGSYS, note_trap);
		prctl(PR_SET_DUMPABLE, 0);
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		for (size_t at = 0; at < filters->count; at += 1 + filters->at[at].k)
			if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
				  &(struct sock_fprog){ (unsigned short)filters->at[at].k,
							filters->at + at + 1 }) < 0)
				_exit(EXIT_FAILURE);
		for (size_t i = 0; i < CALLS; i++)
			try_call(&trials[i]);
		_exit(EXIT_SUCCESS);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS));
}

static enum effect outcome_of(uint32_t action)
{
	if (rs_filters_pass(action))
		return PASSED;
	if (action == SECCOMP_RET_TRACE || action == SECCOMP_RET_USER_NOTIF)
		return UNANSWERED;
	return action == SECCOMP_RET_ERRNO  ? REFUSED
	       : action == SECCOMP_RET_TRAP ? TRAPPED
					    : KILLED;
}

static void random_programs_get_the_kernels_verdicts(void **state)
{
	struct trial *trials = mmap(NULL, CALLS * sizeof *trials, PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	size_t seen[UNANSWERED + 1] = { 0 };

	(void)state;
	assert_true(trials != MAP_FAILED);
	for (unsigned round = repetitions(200, 20000); round > 0; round--) {
		RS_AUTO_FREE struct rs_filters filters = { 0 };

		for (uint32_t count = ANY(1, 1, 2, 3); count > 0; count--)
			add_any_program(&filters);
		for (size_t i = 0; i < CALLS; i++) {
			trials[i] = (struct trial){ { PROBE, AUDIT_ARCH_X86_64, 0, { [5] = i } },
						    KILLED };
			for (size_t j = 0; j < 5; j++)
				trials[i].call.args[j] = (uint64_t)any_word() << 32 | any_word();
		}
		ask_kernel(&filters, trials);
		for (size_t i = 0; i < CALLS && (i == 0 || trials[i - 1].outcome != KILLED); i++) {
			assert_int_equal(outcome_of(rs_filters_judge(&filters, &trials[i].call)),
					 trials[i].outcome);
			seen[trials[i].outcome]++;
		}
	}
	for (size_t i = 0; i < RS_COUNT(seen); i++)
		assert_true(seen[i] > 0);
	munmap(trials, CALLS * sizeof *trials);
}

static uint32_t judge(struct sock_filter heading, struct sock_filter first)
{
	struct sock_filter steps[] = { heading, first, BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_LOG) };

	return rs_filters_judge(&(struct rs_filters){ steps, RS_COUNT(steps), 0 },
				&(struct seccomp_data){ 0 });
}

static void what_the_kernel_would_not_load_does_not_pass(void **state)
{
	const struct sock_filter faults[] = {
		BPF_STMT(BPF_LD | BPF_ABS, sizeof(struct seccomp_data)),
		BPF_STMT(BPF_LD | BPF_ABS, 62),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
		BPF_STMT(BPF_LD | BPF_IND, 0),
		BPF_STMT(BPF_LD | BPF_MEM, BPF_MEMWORDS),
		BPF_STMT(BPF_ST, UINT32_MAX),
		BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 0),
		BPF_STMT(BPF_JMP | BPF_JA, 1),
		BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_LOG + 0x10000),
	};

	(void)state;
	assert_true(rs_filters_pass(judge(STEP(0, 2), STEP(BPF_JMP | BPF_JA, 0))));
	assert_false(rs_filters_pass(judge(STEP(0, 3), STEP(BPF_JMP | BPF_JA, 0))));
	assert_false(rs_filters_pass(judge(STEP(0, 0), STEP(BPF_JMP | BPF_JA, 0))));
	for (size_t i = 0; i < RS_COUNT(faults); i++)
		assert_false(rs_filters_pass(judge(STEP(0, 2), faults[i])));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_programs_get_the_kernels_verdicts),
		cmocka_unit_test(what_the_kernel_would_not_load_does_not_pass),
	};

	return cmocka_run_group_tests_name("filters", tests, NULL, NULL);
}
