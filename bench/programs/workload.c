/* The benchmarks' target: a heap of known shape, parked threads, and a clock that measures from
 * the inside how long any tool stopped the process.
 *
 *	workload BLOCKS THREADS LEAKS
 *
 * Prints "ready live=N leaked=N bytes=N", then answers each line of its input with microseconds:
 *	stall   the longest that the process stood still since it was last asked
 *	confine puts all threads under a seccomp filter, as in a container
 *	bdwgc   one stop and restart of all threads by bdwgc (built with -DWITH_BDWGC -lgc)
 *	lsan    one check by LeakSanitizer (built with -fsanitize=leak) */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifdef WITH_BDWGC
#define GC_THREADS /* makes pthread_create register each thread */
#include <gc.h>
#endif

#include "base/clock.h"

#define NOINLINE __attribute__((noinline))

int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

enum {
	PARKED_FRAMES = 16,
	THREAD_STACK = 256 << 10,
	LEAK_SIZE = 200,
	CACHED_BLOCKS = 20,
	TICK_US = 50,
};

struct node {
	struct node *child[2];
	struct node *cross;
};

static struct node *volatile tree;
static _Atomic uint64_t longest_stall;
static _Atomic uint64_t ticks;
static pthread_barrier_t parked;

static uint64_t next_random(void)
{
	static uint64_t state = 0x9e3779b97f4a7c15;

	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return state;
}

static void *filled_block(size_t size, int byte)
{
	void *block = malloc(size);

	if (!block)
		errx(EXIT_FAILURE, "out of memory; ask for fewer blocks");
	return memset(block, byte, size);
}

/* A binary tree laid out in random order, each node with one more random edge, so that marking
 * misses the cache as it does in a long-lived server. Returns its bytes. */
NOINLINE static size_t build_tree(size_t count)
{
	void **nodes = filled_block(count * sizeof *nodes, 0);
	size_t bytes = 0;

	for (size_t i = 0; i < count; i++) {
		size_t size = 32 + next_random() % 23 * 8;

		nodes[i] = filled_block(size, 'a' + (int)(i % 26));
		bytes += size;
	}
	for (size_t i = count - 1; i > 0; i--) {
		size_t other = next_random() % (i + 1);
		void *swapped = nodes[i];

		nodes[i] = nodes[other];
		nodes[other] = swapped;
	}
	for (size_t i = 0; i < count; i++) {
		struct node *node = nodes[i];

		node->child[0] = 2 * i + 1 < count ? nodes[2 * i + 1] : NULL;
		node->child[1] = 2 * i + 2 < count ? nodes[2 * i + 2] : NULL;
		node->cross = nodes[next_random() % count];
	}
	tree = nodes[0];
	explicit_bzero(nodes, count * sizeof *nodes);
	free(nodes);
	return bytes;
}

/* Leaves freed blocks of many sizes in the allocator's caches, where they can look in use. */
NOINLINE static void fill_caches(void)
{
	void *volatile blocks[CACHED_BLOCKS];

	for (size_t size = 24; size < 2048; size += 16) {
		for (size_t i = 0; i < CACHED_BLOCKS; i++)
			blocks[i] = malloc(size);
		for (size_t i = 0; i < CACHED_BLOCKS; i++) {
			free(blocks[i]);
			blocks[i] = NULL;
		}
	}
}

NOINLINE static void leak(size_t count)
{
	for (size_t i = 0; i < count; i++)
		__asm__ volatile("" : : "r"(filled_block(LEAK_SIZE, 'L')) : "memory");
}

/* Overwrites the stale copies of leaked addresses on the stack and in registers. */
NOINLINE static void scrub(void)
{
	static void *volatile decoy;
	char dead[1 << 16];

	decoy = filled_block(LEAK_SIZE, 0);
	(void)decoy;
	explicit_bzero(dead, sizeof dead);
}

NOINLINE static void descend(int frames) // NOLINT(misc-no-recursion): the frames are the point
{
	struct node *volatile held[32] = { tree };

	if (frames > 1) {
		descend(frames - 1);
	} else {
		pthread_barrier_wait(&parked);
		while (tree)
			pause();
	}
	(void)held[0];
}

static void *park(void *unused)
{
	descend(PARKED_FRAMES);
	return unused;
}

static void *watch_clock(void *unused)
{
	for (uint64_t last = rs_now_us();; ticks++) {
		usleep(TICK_US);
		uint64_t now = rs_now_us();

		if (now - last > longest_stall)
			longest_stall = now - last;
		last = now;
	}
	return unused;
}

static void start_thread(void *(*body)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK);
	errno = pthread_create(&thread, &attributes, body, NULL);
	if (errno)
		err(EXIT_FAILURE,
		    "cannot start a thread; raise ulimit -u or the cgroup's pids.max");
	pthread_attr_destroy(&attributes);
}

static uint64_t take_stall(void)
{
	/* A stall that has just ended is recorded only once the clock's thread has run again. */
	for (uint64_t before = ticks; ticks < before + 2;)
		usleep(TICK_US);
	return atomic_exchange(&longest_stall, 0);
}

static void confine(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (!filter || seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) < 0 ||
	    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) < 0 ||
	    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
			     SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)) < 0 ||
	    seccomp_load(filter) < 0)
		errx(EXIT_FAILURE, "cannot load a seccomp filter");
	seccomp_release(filter);
}

static uint64_t answer(const char *question)
{
	uint64_t begin = rs_now_us();

	if (strcmp(question, "stall") == 0)
		return take_stall();
	if (strcmp(question, "confine") == 0) {
		confine();
		return rs_now_us() - begin;
	}
#ifdef WITH_BDWGC
	if (strcmp(question, "bdwgc") == 0) {
		GC_stop_world_external();
		GC_start_world_external();
		return rs_now_us() - begin;
	}
#endif
	if (strcmp(question, "lsan") != 0 || !__lsan_do_recoverable_leak_check)
		errx(EXIT_FAILURE, "this build cannot answer \"%s\"", question);
	close(STDERR_FILENO); /* its report would land among the tables */
	__lsan_do_recoverable_leak_check();
	return rs_now_us() - begin;
}

static size_t parse_count(const char *text, size_t least)
{
	char *end;
	size_t count = strtoul(text, &end, 10);

	if (end == text || *end || count < least || count > INT32_MAX)
		errx(2, "\"%s\" is no number from %zu to %d", text, least, INT32_MAX);
	return count;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: workload BLOCKS THREADS LEAKS");
	size_t blocks = parse_count(argv[1], 1);
	size_t threads = parse_count(argv[2], 0);
	size_t leaks = parse_count(argv[3], 0);

#ifdef WITH_BDWGC
	GC_INIT();
	GC_disable(); /* no collection but the stops that are asked for */
#endif
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	size_t bytes = build_tree(blocks);

	fill_caches();
	leak(leaks);
	scrub();
	pthread_barrier_init(&parked, NULL, (unsigned)threads + 1);
	for (size_t i = 0; i < threads; i++)
		start_thread(park);
	pthread_barrier_wait(&parked);
	start_thread(watch_clock);

	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("ready live=%zu leaked=%zu bytes=%zu\n", blocks, leaks, bytes);
	for (char question[32]; scanf("%31s", question) == 1;)
		printf("%" PRIu64 "\n", answer(question));
	_exit(EXIT_SUCCESS);
}
