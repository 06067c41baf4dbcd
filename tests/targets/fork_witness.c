/* One thread with every kind of state that a fork could disturb. It waits as its argument says:
 * read, ppoll (under another signal mask), sleep (in poll), or spin (in a restartable sequence).
 * After each wait it checks everything. For each byte on stdin, it prints how often SIGUSR1 has
 * come, and how many waits failed with EINTR without one. Only the signal ends a spin. */
#include <cpuid.h>
#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>

#include "target.h"

enum {
	COMPONENTS = 0xe7, /* x87, SSE, AVX and AVX-512 */
	AREA = 4096,
	SPIN = -1
};

/* Not static, because assembly names them. */
_Alignas(64) unsigned char wanted[AREA], before[AREA], after[AREA];
volatile int signals, seen;
uint64_t *section_slot;

extern const long __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

static char alternate[1 << 16];
static pid_t self;
static volatile int *strays; /* shared, so that a child would show there */

/* Makes a system call, or spins, with a pattern in every other register and in the red zone. */
long guarded(long first, long second, long third, long fourth, long number);
__asm__(".pushsection .data; .balign 32; section: .quad 0, 4f, 5f - 4f, 3f; .popsection\n"
	"guarded: .irp r,rbx,rbp,r12,r13,r14,r15; push %\\r; .endr\n"
	"mov %rcx, %r10; mov %rdx, %r9; mov $0xe7, %eax; xor %edx, %edx\n"
	"xrstor wanted(%rip); xsave before(%rip); mov %r9, %rdx; mov %r8, %rax; mov $8, %r8d\n"
	".set n, 0x1000; .irp r,rbx,rbp,r9,r12,r13,r14,r15; mov $n, %\\r; .set n, n + 1; .endr\n"
	".irp at,8,64,128; movq $\\at, -\\at(%rsp); .endr\n"
	"push %rdi; push %rsi; push %rdx; push %r10; add $32, %rsp; movq $8, -8(%rsp)\n"
	"std; test %rax, %rax; js 3f; syscall; jmp 6f\n"
	".long 0x53053053\n"
	"3: mov section_slot(%rip), %rcx; lea section(%rip), %rax; mov %rax, (%rcx)\n"
	/* The kernel may clear the slot only by aborting the sequence. */
	"4: cmpq $0, (%rcx); je 7f; pause; mov signals(%rip), %eax; cmp seen(%rip), %eax; je 4b\n"
	"5: xor %eax, %eax\n"
	"6: .set n, 0x1000; .irp r,rbx,rbp,r9,r12,r13,r14,r15\n"
	"cmp $n, %\\r; jne 7f; .set n, n + 1; .endr\n"
	".irp at,8,64,128; cmpq $\\at, -\\at(%rsp); jne 7f; .endr\n"
	"cmp -16(%rsp), %rsi; jne 7f; cmp -24(%rsp), %rdx; jne 7f; cmp -32(%rsp), %r10; jne 7f\n"
	"cmp $8, %r8; jne 7f; pushf; pop %rcx; test $0x400, %ecx; jnz 8f\n"
	"7: movl $1, harmed(%rip)\n"
	"8: cld; mov %rax, %r8; mov $0xe7, %eax; xor %edx, %edx; xsave after(%rip); mov %r8, %rax\n"
	".irp r,r15,r14,r13,r12,rbp,rbx; pop %\\r; .endr; ret");

static void fill_vectors(void)
{
	unsigned enabled, size, offset, unused[2];

	__asm__ volatile("xgetbv" : "=a"(enabled), "=d"(size) : "c"(0));
	__asm__ volatile("xsave wanted(%%rip)" : : "a"(COMPONENTS), "d"(0) : "memory");
	wanted[512] = enabled & COMPONENTS;
	wanted[1] |= 0x0c;  /* x87 rounds to zero */
	wanted[25] |= 0x60; /* and so does SSE */
	for (unsigned component = 1; component < 8; component++) {
		__cpuid_count(0xd, component, size, offset, unused[0], unused[1]);
		if (component == 1)
			size = 256, offset = 160;
		for (unsigned i = 0; wanted[512] >> component & 1 && i < size; i++)
			wanted[offset + i] = (unsigned char)((offset + i) % 251 + 1);
	}
}

static void find_sequence_slot(void)
{
	static _Alignas(32) uint64_t own[4];
	char *thread;

	__asm__("mov %%fs:0, %0" : "=r"(thread));
	section_slot = &own[1];
	if (&__rseq_size && __rseq_size > 0)
		section_slot = (uint64_t *)(thread + __rseq_offset) + 1;
	else
		syscall(334, own, sizeof own, 0, 0x53053053);
}

static void on_signal(int number)
{
	char here;

	if (number != SIGUSR1 || syscall(SYS_getpid) != self || &here < alternate ||
	    &here >= alternate + sizeof alternate)
		++*strays;
	signals++;
}

static void on_fork(void)
{
	++*strays;
}

static void check_all(const sigset_t *blocked)
{
	sigset_t now;
	stack_t stack;

	CHECK(!harmed && *strays == 0);
	CHECK(memcmp(before, after, AREA) == 0);
	CHECK(sigprocmask(SIG_BLOCK, NULL, &now) == 0 && memcmp(&now, blocked, 8) == 0);
	CHECK(sigpending(&now) == 0 && sigismember(&now, SIGUSR2));
	CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == alternate &&
	      stack.ss_size == sizeof alternate && stack.ss_flags == 0);
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_RESTART };
	struct pollfd input = { .events = POLLIN };
	const char *how = argc > 1 ? argv[1] : "read";
	sigset_t blocked, meanwhile;
	int failures = 0;

	skip_unless(__builtin_cpu_supports("avx"));
	self = getpid();
	strays = map(4096, PROT_READ | PROT_WRITE, MAP_SHARED);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	meanwhile = blocked;
	sigaddset(&blocked, SIGRTMIN + 3);
	sigaddset(&meanwhile, SIGTERM);
	CHECK(sigprocmask(SIG_SETMASK, &blocked, NULL) == 0 && raise(SIGUSR2) == 0);
	CHECK(sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL) ==
	      0);
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGCHLD, &action, NULL) == 0 &&
	      sigaction(SIGCONT, &action, NULL) == 0);
	CHECK(pthread_atfork(on_fork, on_fork, on_fork) == 0);
	fill_vectors();
	find_sequence_slot();
	control();
	scrub();
	SAY("ready\n");
	for (;;) {
		long result;

		if (strcmp(how, "read") == 0)
			result = guarded(0, (long)&sink, 1, 0, SYS_read);
		else if (strcmp(how, "ppoll") == 0)
			result = guarded((long)&input, 1, 0, (long)&meanwhile, SYS_ppoll);
		else if (strcmp(how, "sleep") == 0)
			result = guarded((long)&input, 1, 600000, 0, SYS_poll);
		else
			result = guarded(0, 0, 0, 0, SPIN);
		check_all(&blocked);
		if (result == -EINTR) {
			failures += signals == seen;
			continue;
		}
		CHECK(result >= 0);
		if ((strcmp(how, "read") == 0 ? result : read(0, &sink, 1)) == 0)
			return 0;
		seen = signals;
		SAY("%d %d\n", seen, failures);
	}
}
