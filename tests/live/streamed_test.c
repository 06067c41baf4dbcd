/* A streamed image gives the records of a whole one, byte for byte. Its cache here is a few pages,
 * so that nearly every read evicts one. */
#include "librecord/read.h"
#include "tests/support/allocators.h"
#include "tests/support/analysis.h"
#include <fcntl.h>

enum {
	SHOWN_BLOCKS = 3,
	EVERY_STATE = (1 << RS_STATES) - 1
};

static struct rs_error err;

static bool ask_all(struct rs_answer *answer)
{
	const struct rs_blocks *blocks = &answer->analysis->heap.blocks;
	int status;
	bool done = ASK(answer, threads, .flags = ROOTSCAN_ASK_FRAMES) &&
		    ASK(answer, roots, .flags = ROOTSCAN_ASK_ALL_SOURCES) &&
		    ASK(answer, leaks, .block_states = EVERY_STATE, .suppressions = "") &&
		    ASK(answer, heap, .flags = ROOTSCAN_ASK_PATHS);

	for (uint64_t i = 0; done && i < SHOWN_BLOCKS; i++) {
		uint64_t start =
			rs_blocks_select(blocks, (uint32_t)(blocks->count * i / SHOWN_BLOCKS));

		done = ASK(answer, why, .flags = ROOTSCAN_ASK_REFERRERS, .type = "",
			   .address = start) &&
		       ASK(answer, show, .address = start);
	}
	return done;
}

static bool ask_precise_roots(struct rs_answer *answer)
{
	int status;

	return ASK(answer, roots, .flags = ROOTSCAN_ASK_PRECISE);
}

static void random_heaps(void **state)
{
	for (unsigned seed = 0; seed < repeats("HEAP_SEEDS", 1); seed++) {
		compare_holdings(image_of(allocator_start("random_heap", format("%u", seed), "3")),
				 ask_all);
		clean_up(state);
	}
}

static void named_target(void **state)
{
	compare_holdings(image_of(target_start(*state)), ask_all);
}

static void python(void **state)
{
	const char *program = getenv("PYTHON") ? getenv("PYTHON") : "/usr/bin/python3";

	compare_holdings(image_of(target_start_command(ARGV("env", *state, program, "-S",
							    "tests/targets/python/objects.py",
							    "/dev/null"))),
			 ask_all);
}

static void dotnet(void **state)
{
	struct rs_image *image = new_image();
	RS_AUTO_CLOSE int fd = open("tests/dotnet/parked.core.zst", O_RDONLY | O_CLOEXEC);
	struct rs_file_facts facts;

	(void)state;
	assert_int_equal(rs_file_read(&(struct rs_file_plan){ .fd = fd, .room = RS_GIB }, image,
				      &facts, &err),
			 RS_OK);
	compare_holdings(image, ask_precise_roots);
}

/* Also when later reads would succeed. */
static void one_failed_read_fails_the_answer(void **state)
{
	static const char loss[] = "the store is gone";
	const struct rs_bytes *records =
		records_of(image_of(target_start("cycles")), LOST, ask_all);

	(void)state;
	assert_non_null(memmem(records->at, records->count, loss, sizeof loss - 1));
}

#define NAMED(name) live_test_with(name, named_target, name)

int main(void)
{
	const struct CMUnitTest of_each[] = { live_test(random_heaps) };
	const struct CMUnitTest tests[] = {
		NAMED("containers"),
		NAMED("disguises"),
		NAMED("leftover_links"),
		NAMED("signal_stacks"),
		NAMED("piles"),
		live_test_with("python", python, "PYTHONMALLOC="),
		live_test_with("python_on_malloc", python, "PYTHONMALLOC=malloc"),
		live_test(dotnet),
		live_test(one_failed_read_fails_the_answer),
	};

	return run_under_allocators("streamed", of_each, RS_COUNT(of_each)) +
	       cmocka_run_group_tests_name("streamed", tests, NULL, NULL);
}
