/* A thread waits in vfork, where no tracer can stop it, until stdin closes. The block on its
 * stack is a root all the same, and the thread must not stop once the wait is over. */
#include "target.h"
#include <sys/wait.h>

static _Atomic pid_t parent;

static void *worker(void *arg)
{
	slot held = root(live(48));
	int status;

	parent = gettid();
	fact("stuck", (uintptr_t)parent, 0);
	/* NOLINTNEXTLINE(*vfork): its wait is the point */
	pid_t child = vfork();
	if (child == 0) {
		__asm__ volatile(PARK ::: SCRATCH);
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	free(held);
	return arg;
}

int main(void)
{
	slot held = root(live(64));
	spawn(worker);
	await_state(parent, 'D');
	ready();
	free(held);
	return verdict();
}
