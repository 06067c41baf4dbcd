/* What one collection costs a collector, by a hold and by bdwgc's signals. */
#include <stdio.h>

#include "bench/bench.h"
#include "bench/child.h"
#include "bench/samples.h"

enum {
	RUNS = 5
};

/* Gives rootscan's time as a multiple of bdwgc's. */
static double measure(const char *threads)
{
	struct samples ours = { 0 };
	struct samples theirs = { 0 };

	for (size_t run = 0; run < RUNS; run++) {
		samples_add(&ours, run_for_number(ARGV("./holder", "rootscan", threads)));
		samples_add(&theirs, run_for_number(ARGV("./holder", "bdwgc", threads)));
	}
	printf("%7s %10.0f %10.0f %9.2f\n", threads, samples_median(&ours), samples_median(&theirs),
	       samples_ratio(&ours, &theirs));
	return samples_ratio(&ours, &theirs);
}

void bench_hold(void)
{
	puts("hold: microseconds to stop all threads, get their roots and resume, at the median");
	printf("%7s %10s %10s %9s\n", "threads", "rootscan", "bdwgc", "x bdwgc");
	double few = measure("4");
	double many = measure("100");

	measure("1000");
	goal_at_most("a hold of 4 threads, of bdwgc's stop,", few, 4);
	goal_at_most("a hold of 100 threads, of bdwgc's stop,", many, 2);
}
