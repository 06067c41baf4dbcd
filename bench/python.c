/* An audit of Python's objects, beside one of as many native blocks, and a census from inside. */
#include "base/clock.h"
#include "bench/bench.h"
#include "bench/scan.h"

enum {
	ROUNDS = 5,
	OBJECTS = 5000000
};

static void show_row(const char *way, const struct costs *costs)
{
	printf("%-26s %9.0f %9.2f", way, samples_median(&costs->stall_us) / RS_MILLISECOND,
	       samples_median(&costs->answer_us) / RS_SECOND);
	if (costs->memory.count > 0)
		printf(" %8.0f %13.2f", (double)costs->resident / RS_MIB,
		       samples_median(&costs->memory) / (double)costs->resident);
	putchar('\n');
}

void bench_python(void)
{
	struct costs of_blocks = { 0 };
	struct costs of_objects = { 0 };
	struct costs census = { 0 };

	puts("python: 5 million objects, and as many native blocks");
	struct workload native = workload_start("./workload", OBJECTS, GIB_THREADS, GIB_LEAKS);
	struct workload python = workload_start("./workload.py", OBJECTS, GIB_THREADS, GIB_LEAKS);

	for (size_t round = 0; round < ROUNDS; round++) {
		scan(&native, "heap", "copy", &of_blocks);
		scan(&python, "heap", "copy", &of_objects);
		workload_ask(&python, "stall");
		samples_add(&census.answer_us, workload_ask(&python, "census"));
		samples_add(&census.stall_us, workload_ask(&python, "stall"));
	}
	workload_end(&python);
	workload_end(&native);
	printf("%-26s %9s %9s %8s %13s\n", "way", "stall ms", "answer s", "RSS MiB",
	       "memory x RSS");
	show_row("heap, native", &of_blocks);
	show_row("heap, Python", &of_objects);
	show_row("gc.get_objects() by class", &census);
	goal_at_most("heap of Python, x native",
		     samples_ratio(&of_objects.answer_us, &of_blocks.answer_us), 2);
}
