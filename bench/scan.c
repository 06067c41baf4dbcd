#include "bench/scan.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "base/clock.h"

struct gauge {
	atomic_bool done;
	uint64_t most;
};

static uint64_t memory_in_use(void)
{
	FILE *file = fopen("/proc/meminfo", "re");
	uint64_t kib = 0;

	if (!file)
		err(EXIT_FAILURE, "cannot read /proc/meminfo");
	for (char line[128]; fgets(line, sizeof line, file);)
		if (strstr(line, "AnonPages:") == line || strstr(line, "PageTables:") == line)
			kib += strtoull(strchr(line, ':') + 1, NULL, 10);
	fclose(file);
	return kib * RS_KIB;
}

static void *watch_memory(void *argument)
{
	struct gauge *gauge = argument;

	for (; !gauge->done; usleep(10 * RS_MILLISECOND))
		gauge->most = rs_max(gauge->most, memory_in_use());
	return NULL;
}

/* The daemon of the run before may still be giving its memory back. */
static uint64_t settled_memory(void)
{
	for (uint64_t before = memory_in_use();;) {
		usleep(100 * RS_MILLISECOND);
		uint64_t now = memory_in_use();

		if (now + RS_MIB > before)
			return now;
		before = now;
	}
}

json_t *run_by_snapshot(const char *command, const char *target, const char *snapshot,
			uint64_t max_memory, int status)
{
	char bound[48];
	const char *last = max_memory ? bound : NULL;

	snprintf(bound, sizeof bound, "--max-memory=%zu", (size_t)max_memory);
	if (!snapshot)
		return run_for_summary(ARGV("../rootscan", command, target, "--json", last),
				       status);
	json_t *summary =
		run_for_summary(ARGV("../rootscan", command, target, "--snapshot", snapshot,
				     "--private", "--json", "--max-pause=1min", last),
				status);
	const char *used = json_string_value(json_object_get(summary, "snapshot"));

	if (!used || strcmp(used, snapshot) != 0)
		errx(EXIT_FAILURE,
		     "rootscan could not take a snapshot by %s; `rootscan leaks` says why",
		     snapshot);
	return summary;
}

/* Gives the pause that the report states. */
static uint64_t measure(const char *target, const char *command, const char *snapshot,
			uint64_t memory_before, uint64_t leaks, struct costs *costs)
{
	struct gauge gauge = { .most = memory_before };
	pthread_t watcher;

	if (pthread_create(&watcher, NULL, watch_memory, &gauge) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	uint64_t begin = rs_now_us();
	json_auto_t *summary = run_by_snapshot(command, target, snapshot, costs->max_memory,
					       leaks > 0 && strcmp(command, "leaks") == 0);

	samples_add(&costs->answer_us, rs_now_us() - begin);
	gauge.done = true;
	pthread_join(watcher, NULL);
	samples_add(&costs->memory, gauge.most - memory_before);
	costs->resident = summary_number(summary, "resident_bytes");
	if (summary_number(summary, "leaked_blocks") != leaks)
		errx(EXIT_FAILURE, "rootscan %s did not find the %zu leaks", command,
		     (size_t)leaks);
	return summary_number(summary, "pause_us");
}

void scan(const struct workload *workload, const char *command, const char *snapshot,
	  struct costs *costs)
{
	uint64_t memory = settled_memory();

	workload_ask(workload, "stall");
	uint64_t pause_us =
		measure(workload->pid_text, command, snapshot, memory, GIB_LEAKS, costs);

	samples_add(&costs->stall_us, rs_max(pause_us, workload_ask(workload, "stall")));
}

void scan_file(const char *path, const char *command, struct costs *costs)
{
	measure(path, command, NULL, settled_memory(), GIB_LEAKS, costs);
}

void scan_leakless(const struct workload *workload, const char *command, struct costs *costs)
{
	measure(workload->pid_text, command, "copy", settled_memory(), 0, costs);
}
