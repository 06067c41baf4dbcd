/* How the time of a leak check grows with the heap, and what the audit of a large file takes. */
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/cores.h"
#include "bench/scan.h"

enum {
	ROUNDS = 3,
	SMALL_BLOCKS = 6700000, /* 0.8 GiB */
	GROWTH = 10,
	FILE_AUDIT_GIB = 5,
	NEEDED_GIB = 19 /* for the large target and its image */
};

/* Gives the seconds for each GiB, and records the workload to `file` unless that is NULL. */
static double show_size(size_t blocks, const char *file)
{
	struct workload workload = workload_start("./workload", blocks, GIB_THREADS, GIB_LEAKS);
	struct costs costs = { 0 };

	for (size_t round = 0; round < ROUNDS; round++)
		scan(&workload, "leaks", "copy", &costs);
	if (file)
		json_decref(run_for_summary(ARGV("../rootscan", "record", workload.pid_text, "-o",
						 file, "--private", "--json", "--max-pause=1min"),
					    0));
	workload_end(&workload);
	double gib = (double)costs.resident / RS_GIB;
	double seconds = samples_median(&costs.answer_us) / RS_SECOND;

	printf("%8.2f %11zu %9.0f %9.2f %10.2f %13.2f\n", gib, blocks,
	       samples_median(&costs.stall_us) / RS_MILLISECOND, seconds, seconds / gib,
	       samples_median(&costs.memory) / (double)costs.resident);
	return seconds / gib;
}

static void show_file_audit(void)
{
	struct costs costs = { .max_memory = FILE_AUDIT_GIB * RS_GIB };

	scan_file(core_file(), "heap", &costs);
	core_file_empty();
	printf("heap on a recording of the large one, with --max-memory: %.1f s\n",
	       samples_median(&costs.answer_us) / RS_SECOND);
	goal_at_most("its memory in GiB", samples_median(&costs.memory) / RS_GIB, FILE_AUDIT_GIB);
}

void bench_scale(void)
{
	struct sysinfo machine = { 0 };

	puts("scale: leaks on a heap and on one ten times as large");
	if (sysinfo(&machine) < 0 || machine.totalram * machine.mem_unit < NEEDED_GIB * RS_GIB) {
		printf("skipped: it needs %d GiB of memory\n", NEEDED_GIB);
		return;
	}
	printf("%8s %11s %9s %9s %10s %13s\n", "RSS GiB", "blocks", "stall ms", "answer s",
	       "s per GiB", "memory x RSS");
	double small = show_size(SMALL_BLOCKS, NULL);

	goal_at_most("time per GiB, x the small heap's",
		     show_size(GROWTH * SMALL_BLOCKS, core_file()) / small, 1.3);
	show_file_audit();
}
