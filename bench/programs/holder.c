/* holder rootscan|bdwgc THREADS: collects its own parked threads again and again, with next to
 * nothing to mark. Prints the median microseconds, and fails if rootscan misses a thread's root. */
#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <err.h>
#include <gc.h>
#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/util.h"
#include "protocol/rootscan.h"

enum {
	ROUNDS = 101,
	MOST_THREADS = 1000,
	BETWEEN_US = 2000
};

static uint64_t cells[MOST_THREADS]; /* one for each thread to hold */
static size_t threads;
static pthread_barrier_t parked;
static struct rootscan_client *client;
static uint64_t stopped_us;

static void *park(void *cell)
{
	void *volatile held = cell;

	pthread_barrier_wait(&parked);
	while (held)
		pause();
	return NULL;
}

static void GC_CALLBACK time_stop(GC_EventType event)
{
	if (event == GC_EVENT_PRE_STOP_WORLD)
		stopped_us = rs_now_us();
	else if (event == GC_EVENT_POST_START_WORLD)
		stopped_us = rs_now_us() - stopped_us;
}

static uint64_t collect_by_bdwgc(void)
{
	GC_gcollect();
	return stopped_us;
}

static int must(int status)
{
	if (status < 0)
		errx(EXIT_FAILURE, "%s", rootscan_error(client));
	return status;
}

static uint64_t collect_by_rootscan(void)
{
	struct rootscan_range heap = { (uintptr_t)cells, (uintptr_t)(cells + threads) };
	struct rootscan_roots_opts opts = { .size = sizeof opts,
					    .targets = &heap,
					    .target_count = 1 };
	const struct rootscan_record *record;
	bool marked[MOST_THREADS] = { 0 };
	pid_t self = getpid();
	uint64_t began = rs_now_us();

	must(rootscan_suspend(client, self, NULL));
	must(rootscan_ask_roots(client, &opts));
	while (must(rootscan_next(client, &record)) > 0)
		if (record->type == ROOTSCAN_RECORD_ROOT && record->root->tid != self)
			marked[(record->root->value - heap.start) / sizeof *cells] = true;
	must(rootscan_resume(client, NULL));
	uint64_t took = rs_now_us() - began;

	if (memchr(marked, false, threads))
		errx(EXIT_FAILURE, "rootscan missed a root");
	return took;
}

int main(int argc, char **argv)
{
	struct rootscan_connect_opts opts = { .size = sizeof opts,
					      .flags = ROOTSCAN_CONNECT_PRIVATE |
						       ROOTSCAN_CONNECT_ALLOW_TRACING };
	uint64_t times[ROUNDS];
	pthread_t thread;

	if (argc != 3 || (threads = strtoul(argv[2], NULL, 10)) > MOST_THREADS)
		errx(2, "usage: holder rootscan|bdwgc THREADS");
	bool by_bdwgc = strcmp(argv[1], "bdwgc") == 0;

	if (by_bdwgc) {
		GC_set_markers_count(1);
		GC_INIT();
		GC_set_on_collection_event(time_stop);
	} else {
		must(rootscan_connect(&opts, &client));
	}
	pthread_barrier_init(&parked, NULL, (unsigned)threads + 1);
	for (size_t i = 0; i < threads; i++)
		if ((by_bdwgc ? GC_pthread_create : pthread_create)(&thread, NULL, park, &cells[i]))
			errx(EXIT_FAILURE, "cannot start a thread");
	pthread_barrier_wait(&parked);
	for (size_t i = 0; i < ROUNDS; i++) {
		usleep(BETWEEN_US);
		times[i] = by_bdwgc ? collect_by_bdwgc() : collect_by_rootscan();
	}
	qsort(times, ROUNDS, sizeof *times, rs_compare_words);
	printf("%lu\n", times[ROUNDS / 2]);
	return EXIT_SUCCESS;
}
