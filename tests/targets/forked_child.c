/* The facts are about the child of a threaded parent. It has the other thread's arena, cache and
 * stack but not the thread, so what only that thread held is lost, and what it freed is free. */
#include "target.h"
#include <sys/wait.h>

static __thread slot in_tls;
static slot shared __attribute__((used));

STEP void fill_cache(void)
{
	slot blocks[20];
	for (int i = 0; i < 20; i++)
		blocks[i] = malloc(40);
	for (int i = 0; i < 20; i++)
		free(blocks[i]);
}

static void *worker(void *arg)
{
	slot in_frame = leak(64);
	in_tls = leak(80);
	shared = live(96);
	fill_cache();
	park();
	CHECK(in_frame);
	return arg;
}

int main(void)
{
	int status;

	spawn(worker);
	pid_t child = fork();
	if (child == 0) {
		allow_tracing();
		fact("pid", (uintptr_t)getpid(), 0);
		control();
		ready();
		_exit(harmed);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
	return verdict();
}
