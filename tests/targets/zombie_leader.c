/* The main thread has exited, so the process id names a zombie that cannot be attached and
 * whose maps file is empty, while another thread runs on. The scan must work through that
 * thread: its block is live, and chunks left in the main thread's tcache are not leaks. */
#include "target.h"

static void *survivor(void *arg)
{
	(void)arg;
	await_state(getpid(), 'Z');
	control();
	slot held = root(live(48));
	ready();
	free(held);
	exit(verdict());
}

STEP void setup(void)
{
	slot cached[3];
	control();
	for (int i = 0; i < 3; i++)
		cached[i] = malloc(400);
	for (int i = 0; i < 3; i++)
		free(cached[i]);
}

int main(void)
{
	pthread_t thread;
	setup();
	scrub();
	CHECK(pthread_create(&thread, NULL, survivor, NULL) == 0);
	pthread_exit(NULL);
}
