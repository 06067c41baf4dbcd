/* The examples that hold a process. COLLECTIONS sets how long the collector runs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

struct mode {
	bool separate;
	const char *fault;
};

static const char *example(const char *name)
{
	assert_int_equal(setenv("ROOTSCAND", build_path("rootscand"), 1), 0);
	return build_path(format("examples/%s", name));
}

static struct outcome run_collector(const struct mode *mode, const char *collections)
{
	const char *program = example("collector");

	if (!mode->separate)
		return run(ARGV(program, collections, mode->fault));
	return run(ARGV(program, "--socket", daemon_start(NULL).socket_path, collections,
			mode->fault));
}

static uint64_t figure(const char *report, const char *name)
{
	assert_contains(report, name);
	return strtoull(strstr(report, name) + strlen(name), NULL, 10);
}

static void frees_garbage_and_nothing_live(void **state)
{
	const char *chosen = getenv("COLLECTIONS");
	uint64_t wanted = chosen ? strtoull(chosen, NULL, 10) : 300;

	/* In runs that are short enough for the patience of run(). */
	for (uint64_t done = 0, count; done < wanted; done += count) {
		count = wanted - done < 200 ? wanted - done : 100;
		struct outcome outcome = run_collector(*state, format("%" PRIu64, count));

		if (outcome.status != 0)
			fail_msg("status %d: %s", outcome.status, outcome.err);
		assert_int_equal(figure(outcome.out, "collections"), count);
		assert_true(figure(outcome.out, "freed_cells") >
			    3 * figure(outcome.out, "heap_cells"));
		assert_true(figure(outcome.out, "checked_lists") > count);
	}
}

static void a_missed_root_is_noticed(void **state)
{
	struct outcome outcome = run_collector(*state, "1000");

	assert_int_equal(outcome.status, 1);
	assert_contains(outcome.err, "a live cell was freed");
}

static void the_short_client_prints_roots(void **state)
{
	const char *program = example("hold");
	struct target *target = target_start("red_zone");
	const struct fact *root = target_fact(target, "root");

	(void)state;
	assert_contains(output_of(ARGV(program, target->pid_text)),
			format("thread %" PRIu64 " holds %#" PRIx64, root->first, root->second));
	target_finish(target);
}

#define in_mode(test, ...) \
	live_test_with(#test " " #__VA_ARGS__, test, (&(struct mode){ __VA_ARGS__ }))

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_mode(frees_garbage_and_nothing_live, .separate = false),
		in_mode(frees_garbage_and_nothing_live, .separate = true),
		in_mode(a_missed_root_is_noticed, .fault = "--ignore-threads"),
		in_mode(a_missed_root_is_noticed, .fault = "--ignore-fibers"),
		in_mode(a_missed_root_is_noticed, .separate = true, .fault = "--ignore-threads"),
		in_mode(a_missed_root_is_noticed, .separate = true, .fault = "--ignore-fibers"),
		live_test(the_short_client_prints_roots),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
