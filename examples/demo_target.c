/* A process to look at: each of its two threads keeps a heap block alive from its stack.
 * It also leaks in three common ways, and has a cache that only grows.
 * It says where the blocks are, then "ready", and ends when its standard input does. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_barrier_t all_allocated;

static void *new_block(size_t size)
{
	void *block = calloc(1, size);

	if (!block)
		err(EXIT_FAILURE, "calloc");
	return block;
}

struct session {
	long id;
	char *volatile buffer;
};

struct peer {
	struct peer *volatile other;
	long references;
	long spare[3];
};

struct quote {
	struct quote *older;
	double prices[15];
};

static struct quote *volatile quote_cache;

static void fill_cache(void)
{
	for (int i = 0; i < 30000; i++) {
		struct quote *quote = new_block(sizeof *quote);

		quote->older = quote_cache;
		quote_cache = quote;
	}
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): these leaks are the point. */
static void *lose_blocks(void *unused)
{
	for (int i = 0; i < 200; i++) {
		struct session *volatile session = new_block(sizeof *session);

		session->id = i + 1;
		session->buffer = new_block(4096);
	}
	for (int i = 0; i < 1000; i++) {
		char *volatile line = new_block(56);

		snprintf(line, 56, "GET /orders/%d HTTP/1.1", i);
	}
	for (int i = 0; i < 50; i++) {
		struct peer *first = new_block(sizeof *first);

		first->other = new_block(sizeof *first);
		first->other->other = first;
		first->references = first->other->references = 1;
	}
	return unused;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static pthread_t start_thread(void *(*body)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, body, NULL) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	return thread;
}

static void *allocate(const char *purpose)
{
	void *block = new_block(64);

	printf("%s is at %p\n", purpose, block);
	pthread_barrier_wait(&all_allocated);
	return block;
}

static void wait_for_end_of_input(void)
{
	char byte;

	while (read(STDIN_FILENO, &byte, 1) > 0)
		continue;
}

static void *serve_request(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	void *volatile request = allocate("the worker's request");

	wait_for_end_of_input();
	free(request);
	return unused;
}

int main(void)
{
	/* Under Yama this lets the same user's other processes trace us. Without Yama it fails. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	pthread_barrier_init(&all_allocated, NULL, 2);
	pthread_t worker = start_thread(serve_request);
	void *volatile settings = allocate("main's settings block");

	fill_cache();
	/* In a thread that ends, so that no stale pointer to a lost block stays on a stack. */
	pthread_join(start_thread(lose_blocks), NULL);
	if (puts("ready") < 0 || fflush(stdout) != 0)
		err(EXIT_FAILURE, "cannot write");
	wait_for_end_of_input();
	pthread_join(worker, NULL);
	free(settings);
	return EXIT_SUCCESS;
}
