/* How long recording a heap of 1 GiB stalls its process, beside gcore. */
#include <err.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/child.h"
#include "bench/samples.h"

#define MOST_OF_GCORE 0.25

enum {
	BLOCKS = 8000000,
	THREADS = 8,
	LEAKS = 1000,
	ROUNDS = 3,
};

static char file[] = P_tmpdir "/rootscan-bench-XXXXXX";

static void remove_file(void)
{
	unlink(file);
}

/* Each way gives the pause that its tool reports, or 0. */
static uint64_t by_gcore(const struct workload *workload)
{
	char command[sizeof file + 8];

	snprintf(command, sizeof command, "gcore %s", file);
	free(run_for_last_line(ARGV("gdb", "-nx", "-batch-silent", "-iex",
				    "set debuginfod enabled off", "-iex", "set source open off",
				    "--readnever", "-p", workload->pid_text, "-ex", command, "-ex",
				    "detach"),
			       0));
	return 0;
}

static uint64_t record_with(const struct workload *workload, const char *option)
{
	json_auto_t *summary =
		run_for_summary(ARGV("../rootscan", "record", workload->pid_text, "-o", file,
				     "--private", "--json", "--max-pause=1min", option),
				0);

	return summary_number(summary, "pause_us");
}

static uint64_t by_copy(const struct workload *workload)
{
	return record_with(workload, "--snapshot=copy");
}

static uint64_t by_stream(const struct workload *workload)
{
	return record_with(workload, "--stream");
}

/* The first is the yardstick, and the second must keep to MOST_OF_GCORE. */
static const struct way {
	const char *name;
	uint64_t (*write)(const struct workload *workload);
} ways[] = {
	{ "gcore", by_gcore },
	{ "record", by_copy },
	{ "record --stream", by_stream },
};

static void check_leaks(const struct way *way)
{
	json_auto_t *summary = run_for_summary(ARGV("../rootscan", "leaks", file, "--json"), 1);
	uint64_t leaked = summary_number(summary, "leaked_blocks");

	if (leaked != LEAKS)
		errx(EXIT_FAILURE, "the file from %s has %zu leaks, not %d", way->name,
		     (size_t)leaked, LEAKS);
}

static void measure(struct samples *stalls, struct samples *totals)
{
	struct workload workload = workload_start("./workload", BLOCKS, THREADS, LEAKS);

	for (size_t round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < RS_COUNT(ways); i++) {
			/* No way pays for dropping the pages that the one before has written. */
			if (truncate(file, 0) < 0)
				err(EXIT_FAILURE, "cannot empty %s", file);
			workload_ask(&workload, "stall");
			uint64_t begin = rs_now_us();
			uint64_t pause_us = ways[i].write(&workload);

			samples_add(&totals[i], rs_now_us() - begin);
			samples_add(&stalls[i], rs_max(pause_us, workload_ask(&workload, "stall")));
			if (round == 0)
				check_leaks(&ways[i]);
		}
	workload_end(&workload);
}

void bench_record(void)
{
	struct samples stalls[RS_COUNT(ways)] = { 0 };
	struct samples totals[RS_COUNT(ways)] = { 0 };
	int fd = mkstemp(file);

	if (fd < 0 || close(fd) < 0 || atexit(remove_file) != 0)
		err(EXIT_FAILURE, "cannot make a file in " P_tmpdir);
	puts("record: milliseconds for which a process with a heap of 1 GiB stands still");
	measure(stalls, totals);
	printf("%-16s %10s %9s %10s %10s %10s\n", "way", "median", "x gcore", "least", "most",
	       "whole run");
	for (size_t i = 0; i < RS_COUNT(ways); i++)
		printf("%-16s %10.0f %9.2f %10.0f %10.0f %10.0f\n", ways[i].name,
		       samples_median(&stalls[i]) / RS_MILLISECOND,
		       samples_median(&stalls[i]) / samples_median(&stalls[0]),
		       (double)stalls[i].at[0] / RS_MILLISECOND,
		       (double)stalls[i].at[ROUNDS - 1] / RS_MILLISECOND,
		       samples_median(&totals[i]) / RS_MILLISECOND);
	printf("record %s its goal of at most %.2f x gcore.\n",
	       samples_median(&stalls[1]) <= MOST_OF_GCORE * samples_median(&stalls[0]) ? "meets"
											: "MISSES",
	       MOST_OF_GCORE);
	remove_file();
}
