/* A garbage collector with no signals and no thread registration (docs/reference/library.md). */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect.h"
#include "mutator.h"

enum {
	EXIT_USAGE = 2,
	MOST_COLLECTIONS = 100000000,
	MOST_GIVEN_UP_IN_A_ROW = 10,
	POLL_US = 1000
};

static struct collector collector;
static const char *socket_path;
static size_t collections = 1000;

static _Noreturn void usage(void)
{
	fputs("Usage: collector [--socket PATH] [--ignore-threads] [--ignore-fibers] "
	      "[COLLECTIONS]\n"
	      "Collects inside the mutator, or with --socket from another process.\n",
	      stderr);
	exit(EXIT_USAGE);
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option options[] = { { "socket", required_argument, NULL, 's' },
						 { "ignore-threads", no_argument, NULL, 't' },
						 { "ignore-fibers", no_argument, NULL, 'f' },
						 { 0 } };
	char *end = NULL;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 's')
			socket_path = optarg;
		else if (option == 't')
			collector.ignore_threads = true;
		else if (option == 'f')
			collector.ignore_fibers = true;
		else
			usage();
	}
	if (optind < argc)
		collections = strtoul(argv[optind++], &end, 10);
	if (optind < argc || (end && *end) || collections == 0 || collections > MOST_COLLECTIONS)
		usage();
}

static pid_t fork_mutator(void)
{
	pid_t child = fork();

	if (child < 0)
		err(EXIT_FAILURE, "cannot start the mutator");
	if (child > 0)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for a daemon without privilege, under Yama */
	const struct cell *list = mutators_start(collector.heap);

	mutators_join();
	list_check(list);
	_exit(EXIT_SUCCESS);
}

static void require(int status)
{
	if (status < 0)
		errx(EXIT_FAILURE, "%s", rootscan_error(collector.client));
}

static uint64_t collect_and_time(void)
{
	for (int i = 0; i < MOST_GIVEN_UP_IN_A_ROW; i++) {
		int status = collect(&collector);

		require(status);
		if (status > 0)
			return collector.pause_us;
		warnx("gave up a collection: its lease ran out, or its roots were incomplete");
	}
	exit(EXIT_FAILURE);
}

static int compare(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static void report(uint64_t *pauses)
{
	qsort(pauses, collections, sizeof *pauses, compare);
	printf("collections %zu\nheap_cells %d\nfreed_cells %" PRIu64 "\nchecked_lists %" PRIu64
	       "\nmedian_pause_us %" PRIu64 "\np99_pause_us %" PRIu64 "\nlongest_pause_us %" PRIu64
	       "\n",
	       collections, HEAP_CELLS, collector.freed, collector.heap->checks,
	       pauses[collections / 2], pauses[collections * 99 / 100], pauses[collections - 1]);
}

int main(int argc, char **argv)
{
	parse_arguments(argc, argv);
	struct rootscan_connect_opts opts = {
		.size = sizeof opts,
		.flags =
			socket_path ? 0 : ROOTSCAN_CONNECT_PRIVATE | ROOTSCAN_CONNECT_ALLOW_TRACING,
		.socket_path = socket_path,
	};
	uint64_t *pauses = calloc(collections, sizeof *pauses);
	int status = 0;

	collector.heap = heap_create();
	if (!pauses || !collector.heap)
		err(EXIT_FAILURE, "cannot make the heap");
	collector.mutator = socket_path ? fork_mutator() : getpid();
	require(rootscan_connect(&opts, &collector.client));
	/* Inside the mutator, the thread that collects has live data too. */
	const struct cell *list = socket_path ? NULL : mutators_start(collector.heap);

	while (collector.heap->started < THREADS) {
		if (socket_path && waitpid(collector.mutator, NULL, WNOHANG) != 0)
			errx(EXIT_FAILURE, "the mutator ended before it had started its threads");
		usleep(POLL_US);
	}
	for (size_t i = 0; i < collections; i++) {
		pauses[i] = collect_and_time();
		if (list)
			list_check(list);
	}
	collector.heap->finished = true;
	if (!socket_path)
		mutators_join();
	else if (waitpid(collector.mutator, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "the mutator failed");
	rootscan_close(collector.client);
	report(pauses);
	free(pauses);
	return EXIT_SUCCESS;
}
