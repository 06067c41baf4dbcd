/* A process that must not be made to fork, for the reason that its argument names. */
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "target.h"

static void end_here(void)
{
	ready();
	_exit(harmed);
}

static void run_on(char *stack, size_t size)
{
	static ucontext_t fiber;

	scrub(); /* the stack that a thread has left is scanned whole */
	CHECK(getcontext(&fiber) == 0);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	makecontext(&fiber, end_here, 0);
	setcontext(&fiber);
}

/* Each step down is deeper than the stack has been, so its mapping ends just below. */
static void wait_at_the_stack_end(void)
{
	scrub();
	CHECK(write(1, "ready\n", 6) == 6);
	__asm__ volatile("sub $0x80000, %%rsp; movq $0, -128(%%rsp)\n" WAIT "add $0x80000, %%rsp" ::
				 : SCRATCH);
	_exit(harmed);
}

/* This splits the mapping, and only the part that holds argc keeps the name [stack]. */
static void keep_the_stack_from_children(char **argv)
{
	uintptr_t page_of_argc = (uintptr_t)(argv - 1) & -4096UL;

	CHECK(madvise((void *)(page_of_argc - 0x10000), 0x11000, MADV_DONTFORK) == 0);
}

static void use_userfaultfd(void)
{
	int fd = (int)syscall(SYS_userfaultfd, 1 /* only faults of user code */);
	uint64_t api[3] = { 0xaa };
	uint64_t missing[4] = { (uintptr_t)map(4096, PROT_READ | PROT_WRITE, MAP_PRIVATE), 4096,
				1 };

	skip_unless(fd >= 0 && ioctl(fd, _IOWR(0xaa, 0x3f, api), api) == 0 &&
		    ioctl(fd, _IOWR(0xaa, 0, missing), missing) == 0);
}

static void allow_no_child(void)
{
	CHECK(geteuid() != 0 || setuid(65534) == 0);
	CHECK(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 0 }) == 0);
}

int main(int argc, char **argv)
{
	static char fiber_stack[1 << 17];
	static char let_calls_pass;
	const char *hazard = argc > 1 ? argv[1] : "";
	unsigned long aio = 0;

	control();
	if (strcmp(hazard, "dispatch") == 0)
		skip_unless(signal(SIGSYS, _exit) != SIG_ERR &&
			    prctl(59, 1, 0, 0, &let_calls_pass) == 0);
	if (strcmp(hazard, "fiber") == 0)
		run_on(fiber_stack, sizeof fiber_stack);
	if (strcmp(hazard, "stack-end") == 0)
		wait_at_the_stack_end();
	if (strcmp(hazard, "unforked-stack") == 0)
		keep_the_stack_from_children(argv);
	if (strcmp(hazard, "userfaultfd") == 0)
		use_userfaultfd();
	if (strcmp(hazard, "hugetlb") == 0)
		skip_unless(mmap(NULL, 2 << 20, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1,
				 0) != MAP_FAILED);
	if (strcmp(hazard, "aio") == 0)
		skip_unless(syscall(SYS_io_setup, 1, &aio) == 0);
	if (strcmp(hazard, "namespace") == 0)
		skip_unless(unshare(CLONE_NEWPID) == 0);
	if (strcmp(hazard, "nproc") == 0)
		allow_no_child();
	end_here();
}
