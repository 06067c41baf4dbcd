/* How time and memory grow with things other than blocks. */
#include <err.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/scan.h"

enum {
	ROUNDS = 3,
	GROWTH = 10,
	MOST_WORDS = 6,
	LEAKS_PER_RULE = 100,
	UNTOUCHED_BLOCKS = 20000
};

/* Among the words, TARGET stands for the process, EMPTY for one that has none of the shape, RULES
 * for a rule for each hundredth leak, and OUTPUT for a file to write. */
static const struct trial {
	const char *shape; /* of bench/programs/shapes.c */
	size_t count;
	int status;
	const char *words[MOST_WORDS];
} trials[] = {
	{ "owners", 2000, 0, { "heap", "TARGET", "--top=all" } },
	{ "owners", 2000, 0, { "heap", "TARGET", "--html", "OUTPUT" } },
	{ "owners", 2000, 0, { "watch", "TARGET", "--count=2", "--every=1ms", "--audit=always" } },
	{ "mappings", 3000, 0, { "diff", "EMPTY", "TARGET" } },
	{ "files", 3000, 0, { "diff", "EMPTY", "TARGET" } },
	{ "threads", 400, 0, { "heap", "TARGET", "--top=all" } },
	{ "modules", 90, 0, { "heap", "TARGET" } },
	{ "groups", 3000, 1, { "leaks", "TARGET", "--top=all" } },
	{ "groups", 3000, 1, { "diff", "EMPTY", "TARGET" } },
	{ "cycles", 3000, 0, { "heap", "TARGET" } },
	{ "leaks", 50000, 1, { "leaks", "TARGET", "--suppressions", "RULES" } },
};

static struct workload start_shape(const char *shape, size_t count)
{
	char text[24];

	snprintf(text, sizeof text, "%zu", count);
	return workload_start_as(ARGV("./shapes", shape, text));
}

/* Rules that differ only in their text are the hardest to tell apart. */
static int write_rules(size_t count)
{
	int file = memfd_create("rules", 0);

	for (size_t i = 0; i < count; i++)
		if (dprintf(file, "leak size=40 text=\"request %zu*\"\n", 10 * count + i) < 0)
			err(EXIT_FAILURE, "cannot write the rules");
	return file;
}

static double seconds_of(const struct trial *trial, size_t count, const struct workload *empty)
{
	struct workload target = start_shape(trial->shape, count);
	RS_AUTO_CLOSE int rules = write_rules(count / LEAKS_PER_RULE);
	char rules_path[32];
	const char *const meanings[][2] = { { "TARGET", target.pid_text },
					    { "EMPTY", empty->pid_text },
					    { "RULES", rules_path },
					    { "OUTPUT", "/dev/null" } };
	const char *argv[MOST_WORDS + 4] = { "../rootscan" };
	size_t argc = 1;
	struct samples times = { 0 };

	snprintf(rules_path, sizeof rules_path, "/dev/fd/%d", rules);
	for (; argc <= MOST_WORDS && (argv[argc] = trial->words[argc - 1]); argc++)
		for (size_t i = 0; i < RS_COUNT(meanings); i++)
			if (strcmp(argv[argc], meanings[i][0]) == 0)
				argv[argc] = meanings[i][1];
	argv[argc++] = "--private";
	argv[argc] = "--max-pause=1min";
	for (size_t round = 0; round < ROUNDS; round++) {
		uint64_t begin = rs_now_us();

		free(run_for_last_line(argv, trial->status));
		samples_add(&times, rs_now_us() - begin);
	}
	workload_end(&target);
	return samples_median(&times) / RS_SECOND;
}

/* Gives the growth of the time. */
static double show_trial(const struct trial *trial, const struct workload *empty)
{
	double few = seconds_of(trial, trial->count, empty);
	double many = seconds_of(trial, GROWTH * trial->count, empty);

	printf("%-9s %6zu %7.2f %8.2f %6.1f ", trial->shape, trial->count, few, many, many / few);
	for (size_t i = 0; i < MOST_WORDS && trial->words[i]; i++)
		printf(" %s", trial->words[i]);
	putchar('\n');
	return many / few;
}

static double memory_of_untouched(void)
{
	struct workload target = start_shape("untouched", UNTOUCHED_BLOCKS);
	struct costs costs = { 0 };

	for (size_t round = 0; round < ROUNDS; round++)
		scan_leakless(&target, "heap", &costs);
	workload_end(&target);
	return samples_median(&costs.memory) / (double)costs.resident;
}

void bench_shapes(void)
{
	struct workload empty = start_shape("owners", 0);
	double worst = 0;

	puts("shapes: n of one thing, and ten times as many");
	printf("%-9s %6s %7s %8s %6s  %s\n", "shape", "n", "n: s", "10 n: s", "ratio", "command");
	for (size_t i = 0; i < RS_COUNT(trials); i++) {
		double growth = show_trial(&trials[i], &empty);

		worst = growth > worst ? growth : worst;
	}
	workload_end(&empty);
	goal_at_most("the largest ratio", worst, 15);
	goal_at_most("the memory of heap on untouched blocks of 1 MiB, x RSS",
		     memory_of_untouched(), 2);
}
