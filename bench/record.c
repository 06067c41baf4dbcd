/* How long recording a heap of 1 GiB stalls its process, beside gcore. */
#include <err.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/cores.h"
#include "bench/scan.h"

enum {
	ROUNDS = 3
};

/* The first is the yardstick, and the second has a goal. */
static const struct way {
	const char *name;
	const char *option; /* of `rootscan record`; NULL for gcore */
} ways[] = {
	{ "gcore", NULL },
	{ "record", "--snapshot=copy" },
	{ "record --stream", "--stream" },
};

/* Gives the pause that the tool reports, or 0. */
static uint64_t write_by(const struct way *way, const char *pid_text)
{
	if (!way->option) {
		gcore(pid_text);
		return 0;
	}
	json_auto_t *summary =
		run_for_summary(ARGV("../rootscan", "record", pid_text, "-o", core_file(),
				     "--private", "--json", "--max-pause=1min", way->option),
				0);

	return summary_number(summary, "pause_us");
}

static void check_leaks(const struct way *way)
{
	json_auto_t *summary =
		run_for_summary(ARGV("../rootscan", "leaks", core_file(), "--json"), 1);
	uint64_t leaked = summary_number(summary, "leaked_blocks");

	if (leaked != GIB_LEAKS)
		errx(EXIT_FAILURE, "the file from %s has %zu leaks, not %d", way->name,
		     (size_t)leaked, GIB_LEAKS);
}

static void measure(struct samples *stalls, struct samples *totals)
{
	struct workload workload = workload_start("./workload", GIB_BLOCKS, GIB_THREADS, GIB_LEAKS);

	for (size_t round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < RS_COUNT(ways); i++) {
			core_file_empty();
			workload_ask(&workload, "stall");
			uint64_t begin = rs_now_us();
			uint64_t pause_us = write_by(&ways[i], workload.pid_text);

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

	puts("record: milliseconds for which a process with a heap of 1 GiB stands still");
	measure(stalls, totals);
	printf("%-16s %10s %9s %10s %10s %10s\n", "way", "median", "x gcore", "least", "most",
	       "whole run");
	for (size_t i = 0; i < RS_COUNT(ways); i++)
		printf("%-16s %10.0f %9.2f %10.0f %10.0f %10.0f\n", ways[i].name,
		       samples_median(&stalls[i]) / RS_MILLISECOND,
		       samples_ratio(&stalls[i], &stalls[0]),
		       (double)stalls[i].at[0] / RS_MILLISECOND,
		       (double)stalls[i].at[ROUNDS - 1] / RS_MILLISECOND,
		       samples_median(&totals[i]) / RS_MILLISECOND);
	goal_at_most("stall of record, x gcore", samples_ratio(&stalls[1], &stalls[0]), 0.25);
	core_file_empty();
}
