/* A check at exit with allocation stacks, beside valgrind's. */
#include <err.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/child.h"
#include "bench/samples.h"

/* Each makes 131,071 allocations. */
#define TREES "40"

enum {
	ROUNDS = 3
};

enum way {
	ALONE,
	AT_EXIT,
	STACKS,
	VALGRIND,
	WAYS
};

static const char *const names[WAYS] = { "alone", "leaks --at-exit", "leaks --at-exit --stacks",
					 "valgrind" };

static uint64_t time_us(enum way way, const char *program, const char *stacks)
{
	const char *const *commands[WAYS] = {
		ARGV(program, TREES, stacks),
		ARGV("../rootscan", "leaks", "--at-exit", "--", program, TREES, stacks),
		ARGV("../rootscan", "leaks", "--at-exit", "--stacks", "--", program, TREES, stacks),
		ARGV("valgrind", "--leak-check=full", "--error-exitcode=1", "--log-fd=1", program,
		     TREES, stacks),
	};
	uint64_t begin = rs_now_us();
	RS_AUTO_FREE char *last = run_for_last_line(commands[way], way != ALONE);

	if ((way == AT_EXIT || way == STACKS) && !strstr(last, "in " TREES " blocks"))
		errx(EXIT_FAILURE, "%s did not find " TREES " leaks: %s", names[way], last);
	return rs_now_us() - begin;
}

/* Gives the time with --stacks as a multiple of valgrind's. */
static double measure(const char *stacks, const char *title)
{
	RS_AUTO_FREE char *program = beside_driver("./churn");
	struct samples times[WAYS] = { 0 };

	for (size_t round = 0; round < ROUNDS; round++)
		for (enum way way = 0; way < WAYS; way++)
			samples_add(&times[way], time_us(way, program, stacks));
	printf("%-26s %8s %9s %16s\n", title, "seconds", "x alone", "speed x valgrind");
	for (enum way way = 0; way < WAYS; way++)
		printf("  %-24s %8.2f %9.1f %16.1f\n", names[way],
		       samples_median(&times[way]) / RS_SECOND,
		       samples_ratio(&times[way], &times[ALONE]),
		       samples_ratio(&times[VALGRIND], &times[way]));
	return samples_ratio(&times[STACKS], &times[VALGRIND]);
}

void bench_stacks(void)
{
	puts("stacks: a program that makes 5 million allocations, from stacks 20 to 35 calls deep");
	double few = measure("few", "32 different stacks");
	double many = measure("many", "131,070 different stacks");

	goal_at_most("--at-exit --stacks, x valgrind", few, 1 / 5.0);
	goal_at_most("the same with many stacks", many, 1 / 5.0);
}
