/* Registers by group, from a thread that has set them to known values. */
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/util.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

struct known {
	struct target *target;
	uint64_t tid;
	uint64_t base;
	uint64_t width;
};

static struct known start_known(void)
{
	struct target *target = target_start("known_registers");
	const struct fact *words = target_fact(target, "words");

	return (struct known){ target, words->first, words->second,
			       target_fact(target, "width")->first };
}

static const struct rootscan_thread *with_groups(struct rootscan_client *client,
						 const struct known *known, uint64_t groups)
{
	return thread_in(ask_threads(client, OPTIONS(threads, .registers = groups)), known->tid);
}

static const struct rootscan_register *named(const struct rootscan_thread *thread, const char *name)
{
	const struct rootscan_register *found = rootscan_thread_register(thread, name);

	if (!found)
		fail_msg("the thread has no %s", name);
	return found;
}

static void general_and_x87_registers_have_their_values(void **state)
{
	struct known known = start_known();
	const struct rootscan_thread *thread =
		with_groups(captured(known.target->pid, NULL), &known, 0);

	(void)state;
	assert_string_equal(thread->name, "known");
	assert_int_equal(named(thread, "rip")->value[0], thread->pc);
	assert_int_equal(named(thread, "rsp")->value[0], thread->sp);
	assert_int_equal(named(thread, "cs")->value[0], 0x33);
	assert_int_equal(named(thread, "r12")->value[0], 12);
	assert_int_equal(named(thread, "r13")->value[0], 13);
	assert_int_equal(named(thread, "fs_base")->value[0],
			 target_fact(known.target, "fs_base")->first);
	assert_int_equal(named(thread, "gs_base")->value[0], known.base);
	assert_int_equal(named(thread, "st0")->value[0], UINT64_C(1) << 63);
	assert_int_equal(named(thread, "st0")->value[1], 0x3fff);
	assert_null(rootscan_thread_register(thread, "dr0"));
	target_finish(known.target);
}

static void each_group_comes_alone(void **state)
{
	static const struct {
		uint32_t group;
		const char *member;
	} groups[] = {
		{ ROOTSCAN_REGISTERS_CONTROL, "eflags" },
		{ ROOTSCAN_REGISTERS_INTEGER, "rax" },
		{ ROOTSCAN_REGISTERS_SEGMENT, "fs_base" },
		{ ROOTSCAN_REGISTERS_FLOAT, "xmm15" },
	};
	struct known known = start_known();
	struct rootscan_client *client = captured(known.target->pid, NULL);

	(void)state;
	for (size_t i = 0; i < RS_COUNT(groups); i++) {
		const struct rootscan_thread *thread = with_groups(client, &known, groups[i].group);

		assert_non_null(rootscan_thread_register(thread, groups[i].member));
		for (size_t r = 0; r < thread->register_count; r++)
			assert_int_equal(thread->registers[r].group, groups[i].group);
	}
}

struct vector {
	const char *name;
	uint32_t group;
	uint32_t bits;
};

static void vector_register_has_its_words(void **state)
{
	const struct vector *vector = *state;
	struct known known = start_known();

	if (known.width < vector->bits)
		skip();
	const struct rootscan_register *found =
		named(with_groups(captured(known.target->pid, NULL), &known, vector->group),
		      vector->name);

	assert_int_equal(found->bits, vector->bits);
	for (uint64_t word = 0; word < vector->bits / 64; word++)
		assert_int_equal(found->value[word], known.base + 8 * word);
}

static void mask_registers_come_with_avx512(void **state)
{
	struct known known = start_known();

	(void)state;
	if (known.width < 512)
		skip();
	struct rootscan_client *client = captured(known.target->pid, NULL);

	assert_int_equal(
		named(with_groups(client, &known, ROOTSCAN_REGISTERS_AVX512), "k1")->value[0],
		0x55);
}

static void every_lane_is_scanned_whatever_groups_are_sent(void **state)
{
	struct known known = start_known();
	const struct answer *answer =
		ask_roots(captured(known.target->pid, NULL),
			  OPTIONS(roots, .registers = ROOTSCAN_REGISTERS_CONTROL));
	uint64_t lanes = 0;

	(void)state;
	for (size_t i = 0; i < answer->roots.count; i++) {
		const struct rootscan_root *root = &answer->roots.at[i];

		if (root->tid != (pid_t)known.tid || !strstr(root->register_name, "mm"))
			continue;
		assert_int_equal(root->source, ROOTSCAN_SOURCE_REGISTER);
		assert_int_equal(root->slot, 0);
		assert_int_equal(root->value, known.base + UINT64_C(8) * root->lane);
		lanes++;
	}
	assert_int_equal(lanes, known.width == 512 ? 16 : known.width / 64);
}

/* As a debugger would. The address outlasts the detach, and without dr7 it triggers nothing. */
static void set_dr1(pid_t tid, uint64_t address)
{
	assert_int_equal(ptrace(PTRACE_SEIZE, tid, NULL, NULL), 0);
	assert_int_equal(ptrace(PTRACE_INTERRUPT, tid, NULL, NULL), 0);
	assert_int_equal(waitpid(tid, NULL, __WALL), tid);
	long refused = ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg[1]), address);

	assert_int_equal(ptrace(PTRACE_DETACH, tid, NULL, NULL), 0);
	if (refused)
		skip();
}

static void debug_registers_are_captured_on_request(void **state)
{
	struct known known = start_known();

	(void)state;
	set_dr1((pid_t)known.tid, known.base);
	struct rootscan_client *client = captured(
		known.target->pid, OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_DEBUG_REGISTERS));
	const struct rootscan_thread *thread =
		with_groups(client, &known, ROOTSCAN_REGISTERS_DEBUG);

	assert_int_equal(named(thread, "dr0")->value[0], 0);
	assert_int_equal(named(thread, "dr1")->value[0], known.base);
	assert_int_equal(named(thread, "dr7")->value[0], 0);
	target_finish(known.target);
}

static void debug_registers_that_were_not_captured_are_refused(void **state)
{
	struct rootscan_client *client = captured(start_known().target->pid, NULL);
	const struct rootscan_record *record;

	(void)state;
	assert_ok(client, rootscan_ask_threads(
				  client, OPTIONS(threads, .registers = ROOTSCAN_REGISTERS_DEBUG)));
	assert_status(client, rootscan_next(client, &record), ROOTSCAN_EMISSING);
}

#define VECTOR(name, group, bits)                                            \
	live_test_with(name "_has_its_words", vector_register_has_its_words, \
		       &((struct vector){ name, ROOTSCAN_REGISTERS_##group, bits }))

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(general_and_x87_registers_have_their_values),
		live_test(each_group_comes_alone),
		live_test(mask_registers_come_with_avx512),
		live_test(every_lane_is_scanned_whatever_groups_are_sent),
		live_test(debug_registers_are_captured_on_request),
		live_test(debug_registers_that_were_not_captured_are_refused),
		VECTOR("xmm3", FLOAT, 128),
		VECTOR("ymm3", AVX, 256),
		VECTOR("zmm3", AVX512, 512),
		VECTOR("zmm20", AVX512, 512),
	};

	return cmocka_run_group_tests_name("registers", tests, NULL, NULL);
}
