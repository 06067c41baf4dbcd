/* `rootscan diff`. */
#include <string.h>

#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/growing.h"

static const char *record(const struct target *target)
{
	const char *path = format("%s/core", temporary_folder());

	output(rootscan(format("record %d -o %s", target->pid, path)));
	return path;
}

static json_t *diff(int status, const char *old, const char *new)
{
	return parse_json_lines(
		output_with(status, rootscan(format("diff --json %s %s", old, new))));
}

static void assert_growth(const json_t *records, const char *name, int blocks, int size)
{
	for (size_t i = 0; i < json_array_size(records); i++) {
		const json_t *row = json_array_get(records, i);

		if (strcmp(text_field(row, "type"), "growth") == 0 &&
		    strcmp(text_field(row, "name"), name) == 0) {
			assert_int_equal(number_field(row, "blocks_change"), blocks);
			assert_int_equal(number_field(row, "bytes_change"), blocks * size);
			return;
		}
	}
	fail_msg("no row is named %s", name);
}

static void ranks_growth_and_finds_new_leaks(void **state)
{
	struct target *target = target_start("growing");

	(void)state;
	order(target, 'g');
	const char *old = record(target);

	order(target, 'g');
	json_t *records = diff(LEAKS, old, target->pid_text);
	json_t *summary = summary_of(records);

	assert_string_equal(text_field(first_of(records, "growth"), "name"), "reachable");
	assert_growth(records, "reachable", 100, 1000);
	assert_growth(records, "leaked", 3, 200);
	assert_growth(records, "indirect", 3, 312);
	assert_growth(records, "reachable, 1000 B, shape zeros", 100, 1000);
	assert_growth(records, "indirect, 312 B, shape zeros", 3, 312);
	assert_growth(records, "kept (global in growing)", 100, 1000);
	assert_int_equal(count_of(records, "growth"), 7);
	assert_int_equal(count_of(records, "block"), 6);
	assert_int_equal(count_of(records, "note"), 0);
	assert_int_equal(
		number_field(json_array_get(records_of_type(records, "new_leak"), 1), "size"), 200);
	assert_string_equal(text_field(summary, "matched_by"), "address");
	assert_int_equal(number_field(summary, "bytes_change"), 101536);
	assert_int_equal(number_field(summary, "new_leaked_bytes"), 1536);

	const char *text =
		output_with(LEAKS, rootscan(format("diff --top 1 %s %d", old, target->pid)));

	assert_contains(text, "The heap grew by 99.2 KiB");
	assert_contains(text, "1.5 KiB newly leaked in 6 blocks.\n");
	assert_contains(text, "+100,000        +100         200,000  reachable, 1000 B");
	assert_contains(text, "Not shown: 2 more rows, with 1.5 KiB gained and 0 B given back");
	target_finish(target);
}

static void old_leaks_and_shrinking_are_no_failure(void **state)
{
	struct target *target = target_start("growing");

	(void)state;
	order(target, 'g');
	const char *old = record(target);

	assert_int_equal(json_array_size(diff(0, old, old)), 1);
	order(target, 'f');
	assert_growth(diff(0, old, target->pid_text), "reachable", -100, 1000);
	assert_string_equal(text_field(first_of(diff(0, target->pid_text, old), "note"), "code"),
			    "reversed");
}

static void a_leak_in_place_of_another_is_new(void **state)
{
	struct target *target = target_start("growing");
	const char *old = record(target);

	(void)state;
	order(target, 's');
	json_t *records = diff(LEAKS, old, record(target));

	assert_int_equal(count_of(records, "growth"), 0);
	assert_int_equal(number_field(first_of(records, "block"), "size"), 504);
}

static void two_runs_are_compared_by_group(void **state)
{
	struct target *old = target_start("growing"), *new = target_start("growing");
	const char *rules = format("%s/rules", temporary_folder());

	(void)state;
	assert_int_equal(json_array_size(diff(0, old->pid_text, new->pid_text)), 1);
	order(new, 'g');
	json_t *summary = summary_of(diff(LEAKS, old->pid_text, new->pid_text));

	assert_string_equal(text_field(summary, "matched_by"), "group");
	assert_int_equal(number_field(summary, "new_leaked_blocks"), 6);
	output_with(LEAKS, rootscan(format("leaks %d --write-suppressions %s", new->pid, rules)));
	assert_growth(diff(0, format("--suppressions %s %d", rules, old->pid), new->pid_text),
		      "suppressed", 6, 256);
}

static void one_id_is_not_one_run(void **state)
{
	struct target *target = target_start("growing");
	const char *old = record(target);

	(void)state;
	order(target, 'x');
	assert_string_equal(text_field(summary_of(diff(0, old, target->pid_text)), "matched_by"),
			    "group");
}

static void different_programs_get_a_warning(void **state)
{
	struct target *other = target_start("one_leak"), *target = target_start("growing");

	(void)state;
	json_t *records = diff(LEAKS, other->pid_text, target->pid_text);

	assert_string_equal(text_field(summary_of(records), "matched_by"), "group");
	assert_string_equal(text_field(first_of(records, "note"), "code"), "different-programs");
}

static void an_incomplete_side_is_named(void **state)
{
	struct target *whole = target_start("growing"),
		      *broken = target_start_command(ARGV(target_path("corrupt_heap"), "mapped"));
	json_t *records = diff(INCOMPLETE, broken->pid_text, whole->pid_text);

	(void)state;
	assert_string_equal(text_field(first_of(records, "note"), "side"), "old");
	assert_string_equal(text_field(first_of(records, "note"), "code"), "mapped-chunks-differ");
	assert_true(json_is_false(json_object_get(summary_of(records), "complete")));
	records = diff(INCOMPLETE, whole->pid_text, broken->pid_text);
	assert_string_equal(text_field(first_of(records, "note"), "side"), "new");
	assert_string_equal(text_field(first_of(records, "note"), "code"), "mapped-chunks-differ");
}

static void a_side_without_a_heap_is_named(void **state)
{
	struct target *target = target_start("growing");
	const char *path = format("%s/stacks.core", temporary_folder());

	(void)state;
	output(rootscan(format("record %d --only roots -o %s", target->pid, path)));
	assert_failure(rootscan(format("diff %d %s", target->pid, path)), FAILED,
		       "stacks.core: the heap was not captured");
}

static void wrong_operands_are_refused(void **state)
{
	(void)state;
	assert_failure(rootscan("diff " NO_PID), USAGE, "missing");
	assert_failure(rootscan("diff " NO_PID " ./absent.core"), FAILED, "absent.core");
	assert_failure(rootscan("diff --top 1 --json " NO_PID " " NO_PID), USAGE, "--top");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(ranks_growth_and_finds_new_leaks),
		live_test(old_leaks_and_shrinking_are_no_failure),
		live_test(a_leak_in_place_of_another_is_new),
		live_test(two_runs_are_compared_by_group),
		live_test(one_id_is_not_one_run),
		live_test(different_programs_get_a_warning),
		live_test(an_incomplete_side_is_named),
		live_test(a_side_without_a_heap_is_named),
		live_test(wrong_operands_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
