/* `rootscan why`. */
#include <inttypes.h>

#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

static const char *about(const struct target *target, const char *fact, const char *options)
{
	return format("why %d %#" PRIx64 " %s", target->pid, target_fact(target, fact)->first,
		      options);
}

static void a_path_leads_from_a_variable_through_named_members(void **state)
{
	struct target *target = target_start("forgotten_cache");
	json_t *records = report(about(target, "oldest", ""));
	const json_t *root = first_of(records, "root");
	const json_t *steps = records_of_type(records, "step");
	const json_t *before = json_array_get(steps, 0);

	(void)state;
	assert_string_equal(text_field(root, "symbol"), "session_cache");
	assert_string_equal(text_field(root, "member"), "buckets");
	assert_int_equal(address_field(root, "value"), address_field(before, "address"));
	assert_int_equal(json_array_size(steps), 41);
	for (size_t i = 1; i < json_array_size(steps); i++) {
		const json_t *step = json_array_get(steps, i);

		assert_string_equal(text_field(step, "block_type"), "session");
		assert_string_equal(text_field(step, "member"), i == 1 ? "[3]" : "next");
		assert_int_equal(address_field(step, "slot") - address_field(before, "address"),
				 i == 1 ? 3 * sizeof(void *) : 0);
		before = step;
	}
	assert_int_equal(address_field(before, "address"), target_fact(target, "oldest")->first);
	assert_contains(output(rootscan(about(target, "oldest", ""))),
			"... through 37 more blocks of that type\n");
	target_finish(target);
}

static void a_local_is_named_by_thread_and_function(void **state)
{
	struct target *target = target_start("forgotten_cache");

	(void)state;
	assert_string_equal(
		text_field(first_of(report(about(target, "local", "")), "root"), "function"),
		"hold_request");
}

static void a_leak_has_no_root(void **state)
{
	struct target *target = target_start("forgotten_cache");
	json_t *records = report(about(target, "lost_session", ""));

	(void)state;
	assert_int_equal(count_of(records, "root"), 0);
	assert_string_equal(text_field(first_of(records, "step"), "state"), "leaked");
}

static void a_type_finds_its_nearest_block(void **state)
{
	struct target *target = target_start("stripped/shop");
	const char *text = output(rootscan(format("why %d --type 'Ord*'", target->pid)));

	(void)state;
	assert_contains(text, "order_cache+0x10 (global in libshop.so)\n");
	assert_contains(text, "Order, 88 B\n");
}

static void referrers_are_roots_and_blocks(void **state)
{
	struct target *target = target_start("forgotten_cache");
	json_t *records = report(format("why %d --type user --referrers", target->pid));

	(void)state;
	assert_string_equal(text_field(first_of(records, "root"), "symbol"), "users");
	/* Sessions 0, 3,000 and so on, and the lost one. */
	assert_int_equal(count_of(records, "referrer"), 8);
	assert_string_equal(text_field(first_of(records, "referrer"), "member"), "user");
}

static void dot_draws_the_path(void **state)
{
	struct target *target = target_start("forgotten_cache");
	const char *text = output(rootscan(format("why %d --type session --dot", target->pid)));

	(void)state;
	assert_contains(text, "digraph why {\n");
	assert_contains(text, "n0 -> n1 [label=\" buckets\"];\n");
	assert_contains(text, "n1 -> n2 [label=\" [0]\"];\n");
}

static void what_is_no_block_is_refused(void **state)
{
	struct target *target = target_start("forgotten_cache");

	(void)state;
	assert_failure(rootscan(format("why %d 0x1000", target->pid)), FAILED, "not in the heap");
	assert_failure(rootscan(format("why %d --type sesion", target->pid)), FAILED, "sesion");
	assert_failure(rootscan("why " NO_PID), USAGE, "ADDRESS");
	assert_failure(rootscan("why " NO_PID " 0xzz"), USAGE, "hexadecimal");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(a_path_leads_from_a_variable_through_named_members),
		live_test(a_local_is_named_by_thread_and_function),
		live_test(a_leak_has_no_root),
		live_test(a_type_finds_its_nearest_block),
		live_test(referrers_are_roots_and_blocks),
		live_test(dot_draws_the_path),
		live_test(what_is_no_block_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
