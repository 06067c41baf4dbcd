/* A thread's argument and result stay in its TCB for good. Only a result that waits for a
 * join is live. The argument says which threads run besides: "none", "others", or "reusing" for one
 * that gets the TCB of a joined thread. */
#include "target.h"
#include <sys/syscall.h>

enum {
	GIVEN,
	GIVING,
	DETACHED,
	UNJOINED,
	SUPPLIED,
	THREADS
};

static pthread_t ended[THREADS];
static _Atomic pid_t tids[THREADS];
static pthread_barrier_t all_started; /* so that none takes over another's stack */

static void *work(void *argument)
{
	int index = *(int *)argument;
	void *result = index >= UNJOINED ? live(104) : leak(88);

	if (index >= UNJOINED)
		SAY("handed 0x%lx\n", (uintptr_t)result);
	tids[index] = gettid();
	pthread_barrier_wait(&all_started);
	return result;
}

static void *wait_there(void *unused)
{
	park();
	return unused;
}

STEP void setup(void)
{
	pthread_attr_t supplied;

	pthread_barrier_init(&all_started, NULL, THREADS);
	pthread_attr_init(&supplied);
	pthread_attr_setstack(&supplied, map(1 << 18, PROT_READ | PROT_WRITE, MAP_PRIVATE),
			      1 << 18);
	for (int i = 0; i < THREADS; i++) {
		int *argument = leak(72);

		*argument = i;
#ifdef __GLIBC__
		CHECK(pthread_create(&ended[i], i == SUPPLIED ? &supplied : NULL, work, argument) ==
		      0);
#else /* musl leaves no trace of a thread that ends on such a stack */
		CHECK(pthread_create(&ended[i], NULL, work, argument) == 0);
#endif
	}
	CHECK(pthread_detach(ended[DETACHED]) == 0);
	for (int i = 0; i < THREADS; i++)
		while (!tids[i] || syscall(SYS_tgkill, getpid(), tids[i], 0) == 0)
			usleep(1000);
	CHECK(pthread_join(ended[GIVEN], NULL) == 0 && pthread_join(ended[GIVING], NULL) == 0);
}

int main(int argc, char **argv)
{
	void *result;

	if (strcmp(argv[argc - 1], "others") == 0)
		spawn(wait_there);
	setup();
	scrub();
	if (strcmp(argv[argc - 1], "reusing") == 0)
		spawn(wait_there);
	ready();
	for (int i = UNJOINED; i < THREADS; i++)
		CHECK(pthread_join(ended[i], &result) == 0 && result);
	return verdict();
}
