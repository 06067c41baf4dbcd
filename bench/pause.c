/* How long `rootscan roots` stops a process, beside other ways of stopping all its threads. */
#include <err.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/child.h"
#include "bench/samples.h"

enum {
	BLOCKS = 1000,
	OWN_THREADS = 2, /* the workload's main thread and its clock */
};

struct scene {
	size_t threads;
	struct workload plain;
	struct workload with_bdwgc;
};

static uint64_t stop_by_floor(const struct scene *scene)
{
	return run_for_number(ARGV("./floor", "stop", scene->plain.pid_text));
}

static uint64_t stop_by_rootscan(const struct scene *scene)
{
	workload_ask(&scene->plain, "stall");
	json_auto_t *summary = run_for_summary(
		ARGV("../rootscan", "roots", scene->plain.pid_text, "--private", "--json"), 0);

	if (summary_number(summary, "threads") != scene->threads + OWN_THREADS ||
	    summary_number(summary, "roots") < scene->threads)
		errx(EXIT_FAILURE, "rootscan missed threads or their roots");
	return rs_max(summary_number(summary, "pause_us"), workload_ask(&scene->plain, "stall"));
}

static uint64_t stop_by_bdwgc(const struct scene *scene)
{
	return workload_ask(&scene->with_bdwgc, "bdwgc");
}

static uint64_t stop_by_gdb(const struct scene *scene)
{
	workload_ask(&scene->plain, "stall");
	free(run_for_last_line(ARGV("gdb", "-nx", "-batch-silent", "-iex",
				    "set debuginfod enabled off", "-iex", "set source open off",
				    "-p", scene->plain.pid_text, "-ex", "detach"),
			       0));
	return workload_ask(&scene->plain, "stall");
}

/* The first is the yardstick. */
static const struct way {
	const char *name;
	uint64_t (*stop)(const struct scene *scene);
} ways[] = {
	{ "floor", stop_by_floor },
	{ "rootscan", stop_by_rootscan },
	{ "bdwgc", stop_by_bdwgc },
	{ "gdb", stop_by_gdb },
};

static void measure(size_t threads)
{
	struct scene scene = { threads, workload_start("./workload", BLOCKS, threads, 0),
			       workload_start("./workload-bdwgc", BLOCKS, threads, 0) };
	struct samples pauses[RS_COUNT(ways)] = { 0 };
	uint64_t spent[RS_COUNT(ways)] = { 0 };

	/* In turns, so that a change in the machine's load falls on all ways alike. One that has
	 * kept the target stopped for long is not repeated. */
	for (size_t round = 0; round < MOST_SAMPLES; round++)
		for (size_t i = 0; i < RS_COUNT(ways); i++) {
			if (spent[i] > 5 * RS_SECOND)
				continue;
			uint64_t pause_us = ways[i].stop(&scene);

			samples_add(&pauses[i], pause_us);
			spent[i] += pause_us;
		}
	workload_end(&scene.plain);
	workload_end(&scene.with_bdwgc);
	for (size_t i = 0; i < RS_COUNT(ways); i++)
		printf("%7zu  %-8s %10.2f %9.2f %10.2f %10.2f %5zu\n", threads, ways[i].name,
		       samples_median(&pauses[i]) / RS_MILLISECOND,
		       samples_ratio(&pauses[i], &pauses[0]),
		       (double)pauses[i].at[0] / RS_MILLISECOND,
		       (double)pauses[i].at[pauses[i].count - 1] / RS_MILLISECOND, pauses[i].count);
}

void bench_pause(void)
{
	puts("pause: milliseconds for which all threads are stopped");
	printf("%7s  %-8s %10s %9s %10s %10s %5s\n", "threads", "way", "median", "x floor", "least",
	       "most", "runs");
	for (size_t threads = 100; threads <= 10000; threads *= 10)
		measure(threads);
}
