/* A leak check of 1 GiB, beside the floor, LeakSanitizer, gcore and chap. */
#include <string.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/cores.h"
#include "bench/scan.h"

enum {
	ROUNDS = 5,
	SLOW_ROUNDS = 3
};

/* A tight run forks under a seccomp filter, in this part of the RSS. An audit gets twice as much.
 */
#define TIGHT_SHARE 0.3

enum way {
	FLOOR,
	COPY,
	FORK,
	AUDIT,
	TIGHT,
	TIGHT_AUDIT,
	LSAN,
	GCORE,
	CHAP,
	WAYS
};

static const char *const names[WAYS] = { "floor",         "leaks",        "leaks --snapshot fork",
					 "heap",          "leaks, tight", "heap, tight",
					 "LeakSanitizer", "gcore",        "gcore, then chap" };

static void measure_lsan(struct costs *costs)
{
	struct workload workload =
		workload_start("./workload-lsan", GIB_BLOCKS, GIB_THREADS, GIB_LEAKS);

	for (size_t round = 0; round < SLOW_ROUNDS; round++) {
		workload_ask(&workload, "stall");
		samples_add(&costs->answer_us, workload_ask(&workload, "lsan"));
		samples_add(&costs->stall_us, workload_ask(&workload, "stall"));
	}
	workload_end(&workload);
}

static void measure_gcore_and_chap(const struct workload *workload, struct costs *costs)
{
	RS_AUTO_FREE char *chap = run_for_last_line(ARGV("sh", "-c", "command -v chap; true"), 0);
	uint64_t dump_us = 0;

	for (size_t round = 0; round < SLOW_ROUNDS; round++) {
		core_file_empty();
		workload_ask(workload, "stall");
		uint64_t begin = rs_now_us();

		gcore(workload->pid_text);
		dump_us = rs_now_us() - begin;
		samples_add(&costs[GCORE].stall_us, workload_ask(workload, "stall"));
	}
	if (*chap) {
		uint64_t begin = rs_now_us();

		free(run_for_last_line(
			ARGV("sh", "-c",
			     "echo count leaked | chap \"$0\" | grep ' allocations use '",
			     core_file()),
			0));
		costs[CHAP].stall_us = costs[GCORE].stall_us;
		samples_add(&costs[CHAP].answer_us, dump_us + rs_now_us() - begin);
	}
	core_file_empty();
}

static void measure(struct costs *costs)
{
	struct workload workload = workload_start("./workload", GIB_BLOCKS, GIB_THREADS, GIB_LEAKS);

	for (size_t round = 0; round < ROUNDS; round++) {
		samples_add(&costs[FLOOR].stall_us,
			    run_for_number(ARGV("./floor", "copy", workload.pid_text)));
		scan(&workload, "leaks", "copy", &costs[COPY]);
		scan(&workload, "leaks", "fork", &costs[FORK]);
		scan(&workload, "heap", "copy", &costs[AUDIT]);
	}
	measure_gcore_and_chap(&workload, costs);
	workload_ask(&workload, "confine");
	costs[TIGHT].max_memory = (uint64_t)(TIGHT_SHARE * (double)costs[COPY].resident);
	costs[TIGHT_AUDIT].max_memory = 2 * costs[TIGHT].max_memory;
	for (size_t round = 0; round < ROUNDS; round++) {
		scan(&workload, "leaks", "fork", &costs[TIGHT]);
		scan(&workload, "heap", "fork", &costs[TIGHT_AUDIT]);
	}
	workload_end(&workload);
	measure_lsan(&costs[LSAN]);
}

static double memory_ratio(const struct costs *costs)
{
	return samples_median(&costs->memory) / (double)costs->resident;
}

static void show_row(const struct costs *costs, enum way way)
{
	const struct costs *own = &costs[way];

	printf("%-22s", names[way]);
	if (own->stall_us.count == 0) {
		puts(" skipped: chap is not on PATH");
		return;
	}
	printf(" %9.0f %8.2f", samples_median(&own->stall_us) / RS_MILLISECOND,
	       samples_ratio(&own->stall_us, &costs[FLOOR].stall_us));
	if (own->answer_us.count > 0)
		printf(" %9.2f %13.2f", samples_median(&own->answer_us) / RS_SECOND,
		       samples_ratio(&costs[LSAN].answer_us, &own->answer_us));
	if (own->memory.count > 0)
		printf(" %13.2f", memory_ratio(own));
	putchar('\n');
}

/* The most of each ratio; 0 if there is none. */
static const struct goal {
	enum way way;
	double stall;
	enum way yardstick; /* of the answer */
	double answer;
	double memory;
} goals[] = {
	{ COPY, 0.75, LSAN, 1 / 8.0, 1.1 },
	{ FORK, 0.15, LSAN, 1 / 8.0, 1.1 },
	{ AUDIT, 0, COPY, 3, 0 },
	{ TIGHT, 0.15, LSAN, 1 / 8.0, TIGHT_SHARE },
	{ TIGHT_AUDIT, 0, TIGHT, 3, 2 * TIGHT_SHARE },
};

static void judge(const struct costs *costs, const struct goal *goal)
{
	const struct costs *own = &costs[goal->way];
	const char *name = names[goal->way];
	char what[96];

	snprintf(what, sizeof what, "stall of %s, x floor", name);
	if (goal->stall > 0)
		goal_at_most(what, samples_ratio(&own->stall_us, &costs[FLOOR].stall_us),
			     goal->stall);
	snprintf(what, sizeof what, "answer of %s, x %s", name, names[goal->yardstick]);
	goal_at_most(what, samples_ratio(&own->answer_us, &costs[goal->yardstick].answer_us),
		     goal->answer);
	snprintf(what, sizeof what, "memory of %s, x RSS", name);
	if (goal->memory > 0)
		goal_at_most(what, memory_ratio(own), goal->memory);
}

void bench_leaks(void)
{
	struct costs costs[WAYS] = { 0 };

	puts("leaks: a heap of 1 GiB in 8 million blocks");
	measure(costs);
	printf("%-22s %9s %8s %9s %13s %13s\n", "way", "stall ms", "x floor", "answer s",
	       "speed x LSan", "memory x RSS");
	for (enum way way = 0; way < WAYS; way++)
		show_row(costs, way);
	for (const struct goal *goal = goals; goal < goals + RS_COUNT(goals); goal++)
		judge(costs, goal);
}
