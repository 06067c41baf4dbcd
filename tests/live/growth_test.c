/* The causes of growth that `diff` and `watch` name. */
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

/* The first cause of what a second order of one kind adds. */
static json_t *cause_of(char letter, int status)
{
	struct target *target = target_start("piles");

	if (letter != 'f')
		order(target, letter);
	const char *old = record(target);

	order(target, letter);
	json_t *records = parse_json_lines(
		output_with(status, rootscan(format("diff --json %s %d", old, target->pid))));

	target_finish(target);
	return first_of(records, "cause");
}

static void assert_cause(const json_t *cause, const char *kind, const char *owner, int entries)
{
	assert_string_equal(text_field(cause, "kind"), kind);
	assert_string_equal(text_field(cause, "owner"), owner);
	if (entries)
		assert_int_equal(number_field(cause, "entries_change"), entries);
}

static void entries_pile_up_in_their_container(void **state)
{
	json_t *cause = cause_of('s', 0);

	(void)state;
	assert_cause(cause, "retained", "server->bus.subscribers", 200);
	assert_string_equal(text_field(cause, "block_type"), "subscriber");
	assert_in_range(number_field(cause, "bytes_change"), 200 * 1024, 200 * 1040);
	assert_in_range(number_field(cause, "entries_per_hour") * number_field(cause, "span_us") /
				3600000000,
			199, 200);
}

static void the_path_goes_through_steady_entries(void **state)
{
	(void)state;
	assert_cause(cause_of('q', 0), "retained", "server->connections[]->pending", 200);
}

static void a_reallocated_block_counts_by_its_gain(void **state)
{
	json_t *cause = cause_of('r', 0);

	(void)state;
	assert_cause(cause, "retained", "server->log", 0);
	assert_in_range(number_field(cause, "bytes_change"), 50000 - 16, 50000 + 16);
	assert_null(json_object_get(cause, "entries"));
}

static void a_leak_of_many_sizes_is_one_cause(void **state)
{
	(void)state;
	assert_cause(cause_of('l', LEAKS), "leak", "", 200);
}

static void memory_outside_the_blocks_has_causes_too(void **state)
{
	(void)state;
	assert_cause(cause_of('t', 0), "unjoined-threads", "", 20);
	assert_cause(cause_of('m', 0), "mappings", "", 0);
	assert_cause(cause_of('f', 0), "returnable", "", 0);
}

static void two_runs_have_a_path_but_no_rate(void **state)
{
	struct target *old = target_start("piles"), *new = target_start("piles");

	(void)state;
	order(new, 's');
	assert_contains(output(rootscan(format("diff %d %d", old->pid, new->pid))),
			"\n1. server->bus.subscribers grew by 201.6 KiB and 200 entries.\n");
}

/* The target grows by a batch whenever the watch has printed a row. */
static const char *watch_growing(const char *options)
{
	struct target *target = target_start("piles");
	struct process *watch = process_start(ARGV(build_path("rootscan"), "watch", "--private",
						   "--every=100ms", options, target->pid_text));
	const char *text = "";

	for (const char *line; (line = process_read_line(watch)) && !strstr(text, "\n1. ");) {
		if (line[0] == '2')
			order(target, 's');
		text = format("%s%s\n", text, line);
	}
	assert_int_equal(process_finish(watch), 0);
	return text;
}

static void a_watch_says_what_grows_as_it_goes_and_at_its_end(void **state)
{
	const char *text = watch_growing("--count=8");

	(void)state;
	assert_contains(text, "\nserver->bus.subscribers grows by ");
	assert_contains(text, "Done after 8 scans.\n\n1. server->bus.subscribers grows by ");
}

static int64_t audits_of(const struct target *target, const char *options)
{
	return number_field(
		summary_of(report(format("watch %d --every 1ms %s", target->pid, options))),
		"audits");
}

static void a_watch_audits_only_where_it_helps(void **state)
{
	struct target *target = target_start("piles");

	(void)state;
	assert_int_equal(audits_of(target, "--count 1"), 0);
	assert_int_equal(audits_of(target, "--count 2"), 2);
	assert_int_equal(audits_of(target, "--count 2 --audit never"), 0);
	assert_int_equal(audits_of(target, "--count 1 --audit always"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(entries_pile_up_in_their_container),
		live_test(the_path_goes_through_steady_entries),
		live_test(a_reallocated_block_counts_by_its_gain),
		live_test(a_leak_of_many_sizes_is_one_cause),
		live_test(memory_outside_the_blocks_has_causes_too),
		live_test(two_runs_have_a_path_but_no_rate),
		live_test(a_watch_says_what_grows_as_it_goes_and_at_its_end),
		live_test(a_watch_audits_only_where_it_helps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
