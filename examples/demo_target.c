/* A process to look at: each of its two threads keeps a heap block alive from its stack.
 * It says where the blocks are, then "ready", and ends when its standard input does. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_barrier_t all_allocated;

static void *allocate(const char *purpose)
{
	void *block = malloc(64);

	if (!block)
		err(EXIT_FAILURE, "malloc");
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
	pthread_t worker;

	/* Under Yama this lets the same user's other processes trace us. Without Yama it fails. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	pthread_barrier_init(&all_allocated, NULL, 2);
	if (pthread_create(&worker, NULL, serve_request, NULL) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	void *volatile settings = allocate("main's settings block");

	if (puts("ready") < 0 || fflush(stdout) != 0)
		err(EXIT_FAILURE, "cannot write");
	wait_for_end_of_input();
	pthread_join(worker, NULL);
	free(settings);
	return EXIT_SUCCESS;
}
