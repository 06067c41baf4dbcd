/* Leaks one block, and exits while other threads, which each hold a block, do what its argument
 * names. */
#include "target.h"
#include <sys/time.h>

enum {
	WORKERS = 3
};

static const char *work;
static pthread_attr_t detached;
static _Atomic int laps, leaving;

static void *release(void *block)
{
	free(block);
	return NULL;
}

static void ignore(int signal)
{
	(void)signal;
}

static void allocate(unsigned *seed, slot blocks[64])
{
	unsigned choice = (unsigned)rand_r(seed);
	size_t size = (size_t)16 << choice / 64 % 15;

	size += choice / 1024 % size;
	if (choice % 5 == 0) {
		blocks[choice % 64] = realloc(blocks[choice % 64], size);
		return;
	}
	free(blocks[choice % 64]);
	blocks[choice % 64] = malloc(size);
}

static void *worker(void *unused)
{
	slot held = malloc(200), blocks[64] = { 0 };
	unsigned seed = (unsigned)gettid();
	pthread_t thread;

	for (parked++; held; laps++) {
		if (strcmp(work, "detach") == 0)
			CHECK(pthread_create(&thread, &detached, release, malloc(40)) == 0);
		if (strcmp(work, "join") == 0)
			CHECK(pthread_create(&thread, NULL, release, malloc(40)) == 0 &&
			      pthread_join(thread, NULL) == 0);
		if (strcmp(work, "signal") == 0)
			raise(SIGUSR1);
		if (strcmp(work, "malloc") == 0)
			allocate(&seed, blocks);
		if (strcmp(work, "exit") == 0 && leaving)
			_exit(0);
	}
	return unused;
}

int main(int argc, char **argv)
{
	work = argv[argc - 1];
	signal(SIGUSR1, ignore);
	pthread_attr_init(&detached);
	pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
	control();
	scrub();
	for (int i = 0; i < WORKERS; i++)
		CHECK(pthread_create(&threads[i], NULL, worker, NULL) == 0);
	while (parked < WORKERS || laps < 20)
		usleep(100);
	leaving = 1;
	return 0;
}
