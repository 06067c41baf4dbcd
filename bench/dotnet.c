/* How long a .NET process stalls for its precise roots and for an audit, beside createdump. */
#include <err.h>
#include <glob.h>
#include <limits.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/child.h"
#include "bench/cores.h"
#include "bench/samples.h"

enum {
	ROUNDS = 7,
	HEAP_MIB = 256,
	AUDIT_ROUNDS = 3,
	AUDITED_MIB = 1024,
	THREADS = 32
};

static void find_createdump(const char *sdk, char path[PATH_MAX])
{
	glob_t found;

	snprintf(path, PATH_MAX, "%s/shared/Microsoft.NETCore.App/10.*/createdump", sdk);
	if (glob(path, 0, NULL, &found) != 0)
		errx(EXIT_FAILURE, "there is no %s; set DOTNET to a folder with .NET 10", path);
	snprintf(path, PATH_MAX, "%s", found.gl_pathv[found.gl_pathc - 1]);
	globfree(&found);
}

static uint64_t stall_of_dump(struct workload *workload, const char *createdump, const char *kind)
{
	core_file_empty();
	workload_ask(workload, "stall");
	free(run_for_last_line(ARGV(createdump, kind, "--name", core_file(), workload->pid_text),
			       0));
	return workload_ask(workload, "stall");
}

/* Prints a row, and gives its ratio. */
static double measure(const char *createdump, size_t busy)
{
	struct workload workload = workload_start("./service", HEAP_MIB, THREADS, busy);
	struct samples dump = { 0 }, stall = { 0 }, paused = { 0 };

	for (size_t round = 0; round < ROUNDS; round++) {
		samples_add(&dump, stall_of_dump(&workload, createdump, "--normal"));
		json_auto_t *summary =
			run_for_summary(ARGV("../rootscan", "roots", workload.pid_text, "--precise",
					     "--private", "--json"),
					0);

		samples_add(&stall, workload_ask(&workload, "stall"));
		samples_add(&paused, summary_number(summary, "pause_us"));
		if (summary_number(summary, "conservative_threads") >= THREADS && busy == 0)
			errx(EXIT_FAILURE, "no thread was scanned precisely");
	}
	workload_end(&workload);
	printf("%-12zu %10.1f %15.1f %10.1f %12.3f\n", busy, samples_median(&dump) / RS_MILLISECOND,
	       samples_median(&stall) / RS_MILLISECOND, samples_median(&paused) / RS_MILLISECOND,
	       samples_ratio(&stall, &dump));
	return samples_ratio(&stall, &dump);
}

static void measure_audit(const char *createdump)
{
	struct workload workload = workload_start("./service", AUDITED_MIB, THREADS, 0);
	struct samples dump = { 0 }, stall = { 0 }, whole = { 0 };

	for (size_t round = 0; round < AUDIT_ROUNDS; round++) {
		samples_add(&dump, stall_of_dump(&workload, createdump, "--full"));
		core_file_empty();
		workload_ask(&workload, "stall");
		uint64_t start = rs_now_us();
		json_auto_t *summary = run_for_summary(
			ARGV("../rootscan", "heap", workload.pid_text, "--private", "--json"), 0);

		samples_add(&whole, rs_now_us() - start);
		samples_add(&stall, workload_ask(&workload, "stall"));
		if (summary_number(summary, "bytes") < AUDITED_MIB * RS_MIB / 10 * 9)
			errx(EXIT_FAILURE, "the managed heap was not audited");
	}
	workload_end(&workload);
	printf("1 GiB heap: createdump --full %.1f, heap %.1f; all of heap takes %.1f\n",
	       samples_median(&dump) / RS_MILLISECOND, samples_median(&stall) / RS_MILLISECOND,
	       samples_median(&whole) / RS_MILLISECOND);
	goal_at_most("stall of heap on .NET, x createdump", samples_ratio(&stall, &dump), 0.2);
}

void bench_dotnet(void)
{
	const char *sdk = getenv("DOTNET");
	char createdump[PATH_MAX];

	puts("dotnet: milliseconds for which a .NET process with 32 threads stands still");
	if (!sdk || !*sdk) {
		puts("skipped: run `make test-dotnet` first, or set DOTNET");
		return;
	}
	find_createdump(sdk, createdump);
	printf("%-12s %10s %15s %10s %12s\n", "busy threads", "createdump", "roots --precise",
	       "all stops", "x createdump");
	double idle = measure(createdump, 0);
	double busy = measure(createdump, 1);

	goal_at_most("stall of roots --precise, x createdump", idle > busy ? idle : busy, 0.1);
	measure_audit(createdump);
	core_file_empty();
}
