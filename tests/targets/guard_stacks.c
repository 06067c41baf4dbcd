/* Thread stacks as glibc 2.42 lays them out on Linux 6.13: one mapping, with a guard region below
 * each. The main thread ends, so that a fork must borrow another. With an argument, those have used
 * nearly all of their stacks. */
#include "target.h"
#include <sys/syscall.h>

enum {
	STACK = 1 << 20,
	GUARD = 4096,
	THREADS = 3,
	SPARE = 6 << 10,
	GUARD_INSTALL = 102 /* madvise, from Linux 6.13 */
};
static char *all;
static int full;

static void *body(void *bottom)
{
	slot kept = root(live(64));

	scrub();
	/* PARK needs no stack. */
	__asm__ volatile("mov %%rsp, %%rbx; test %0, %0; cmovnz %0, %%rsp\n" PARK
			 "mov %%rbx, %%rsp" ::"r"(full ? (char *)bottom + SPARE : NULL)
			 : "rbx", SCRATCH);
	free(kept);
	exit(harmed != 0);
}

int main(int argc, char **argv)
{
	(void)argv;
	full = argc > 1;
	all = map(THREADS * (GUARD + STACK), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_STACK);
	for (char *guard = all; spawned < THREADS; guard += GUARD + STACK) {
		pthread_attr_t attributes;

		skip_unless(madvise(guard, GUARD, GUARD_INSTALL) == 0);
		fact("guard", (uintptr_t)guard, GUARD);
		CHECK(pthread_attr_init(&attributes) == 0 &&
		      pthread_attr_setstack(&attributes, guard + GUARD, STACK) == 0 &&
		      pthread_create(&threads[spawned++], &attributes, body, guard + GUARD) == 0);
		while (parked < spawned)
			usleep(1000);
	}
	control();
	scrub();
	SAY("ready\n");
	syscall(SYS_exit, 0);
}
