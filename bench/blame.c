/* What watching its allocations costs a service that does little else. */

#include "bench/bench.h"
#include "bench/child.h"
#include "bench/cores.h"
#include "bench/samples.h"

enum {
	ROUNDS = 3,
	SECONDS = 5
};

struct trial {
	const char *name;
	const char *option;     /* of blame */
	struct samples cost_ps; /* of a request, in the worker's processor time */
	struct samples blocks;  /* that got a stack */
};

static void leave_alone(const struct workload *service, struct trial *trial)
{
	workload_ask(service, "cost");
	sleep(SECONDS);
	samples_add(&trial->cost_ps, workload_ask(service, "cost"));
}

static void blame(const struct workload *service, struct trial *trial)
{
	char window[16];

	snprintf(window, sizeof window, "--for=%ds", SECONDS);
	workload_ask(service, "cost");
	json_auto_t *summary = run_for_summary(ARGV("../rootscan", "blame", service->pid_text,
						    window, "--private", "--json", trial->option),
					       1);

	samples_add(&trial->cost_ps, workload_ask(service, "cost"));
	samples_add(&trial->blocks, summary_number(summary, "sampled_blocks"));
}

/* Its second process, which reads and compresses what the service writes, is not counted. */
static void trace_by_heaptrack(struct trial *trial)
{
	RS_AUTO_FREE char *program = beside_driver("./sites");
	struct workload service = workload_start_as(ARGV(
		"sh", "-c", "trap 'rm -f \"$0\".*' EXIT; heaptrack -o \"$0\" \"$1\" 2>/dev/null",
		core_file(), program));

	leave_alone(&service, trial);
	workload_end(&service);
}

static void show_row(const struct trial *trial, const struct trial *alone)
{
	printf("%-22s %10.0f %8.1f%%", trial->name, samples_median(&trial->cost_ps) / 1000,
	       (samples_ratio(&trial->cost_ps, &alone->cost_ps) - 1) * 100);
	if (trial->blocks.count > 0)
		printf(" %14.0f", samples_median(&trial->blocks));
	putchar('\n');
}

void bench_blame(void)
{
	struct trial alone = { .name = "nothing" };
	struct trial heaptrack = { .name = "heaptrack" };
	struct trial ours[] = { { .name = "blame" },
				{ .name = "blame --budget 2%", .option = "--budget=2%" } };

	printf("blame: a service that allocates every 2 microseconds, watched for %d s\n", SECONDS);
	if (geteuid() != 0) {
		puts("skipped: probes need root");
		return;
	}
	for (size_t round = 0; round < ROUNDS; round++) {
		struct workload service = workload_start_as(ARGV("./sites"));

		leave_alone(&service, &alone);
		for (size_t i = 0; i < RS_COUNT(ours); i++)
			blame(&service, &ours[i]);
		workload_end(&service);
		trace_by_heaptrack(&heaptrack);
	}
	printf("%-22s %10s %9s %14s\n", "watched by", "ns/request", "slower", "sampled blocks");
	show_row(&alone, &alone);
	for (size_t i = 0; i < RS_COUNT(ours); i++)
		show_row(&ours[i], &alone);
	show_row(&heaptrack, &alone);
	goal_at_most("blame, x unwatched", samples_ratio(&ours[0].cost_ps, &alone.cost_ps), 1.1);
}
