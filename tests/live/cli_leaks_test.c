/* The report of `rootscan leaks`, and its progress bar. */
#include <signal.h>
#include <string.h>

#include "base/util.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/mock_daemon.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

#define ERASE_LINE "\r" ESCAPE "[K"

static char *leaks_of(const struct target *target, const char *options)
{
	return output_with(LEAKS, rootscan(format("leaks %s %d", options, target->pid)));
}

static json_t *records_of(const struct target *target, const char *options)
{
	return parse_json_lines(leaks_of(target, format("--json %s", options)));
}

static void text_explains_each_group_and_the_totals(void **state)
{
	static const char *const parts_in_order[] = {
		"#1  5.0 KiB leaked: 5 x 24 bytes, holding 4.9 KiB in 5 more blocks\n",
		"name      24-byte block [",
		"shape     a pointer to the heap at +8\n",
		" and 2 more\n",
		"contents  0 0x",
		"#2  224 B leaked: 4 x 56 bytes\n",
		"contents  \"a \"[*\\x5c #key=0\\x0a\"\n",
		"80 B leaked: 1 x 40 bytes, holding 40 B in 1 more block\n",
		"a pointer into the program or a library at +16\n",
		"cycle     the block is reached again",
		"through 40-byte block+",
		" -> 0x",
		"(allocator: glibc)\n",
		"leaked:   384 bytes in 10 blocks",
		"indirect: 5,040 bytes in  6 blocks",
		"possible:   200 bytes in  1 block ",
		"Add --possible",
		"Paused ",
		"5.3 KiB leaked in 16 blocks.\n",
	};
	struct target *target = target_start("leak_kinds");
	const char *rest = leaks_of(target, "");

	(void)state;
	for (size_t i = 0; i < RS_COUNT(parts_in_order); i++) {
		assert_contains(rest, parts_in_order[i]);
		rest = strstr(rest, parts_in_order[i]);
	}
	target_finish(target);
}

static void top_says_what_it_leaves_out(void **state)
{
	struct target *target = target_start("leak_kinds");
	const char *text = leaks_of(target, "--top 1 --possible");

	(void)state;
	assert_null(strstr(text, "#2"));
	assert_contains(text, "200 B possibly leaked: 1 x 200 bytes\n");
	assert_contains(text, "Not shown: 2 more groups, 304 B leaked in 6 blocks");
	assert_null(strstr(leaks_of(target, "--top ALL"), "Not shown"));
}

static void json_has_the_groups_and_the_totals(void **state)
{
	struct target *target = target_start("leak_kinds");
	json_t *records = records_of(target, "");
	json_t *group = first_of(records, "group");

	(void)state;
	assert_int_equal(count_of(records, "group"), 3);
	assert_int_equal(count_of(records, "block"), 0);
	assert_string_equal(text_field(group, "shape"), ".p.");
	assert_int_equal(number_field(group, "bytes"), 5 * (24 + 1000));
	assert_int_equal(strlen(text_field(group, "preview")), 2 * 24);
	assert_true(json_is_string(json_array_get(json_object_get(group, "addresses"), 3)));
	assert_int_equal(number_field(summary_of(records), "leaked_blocks"), 16);
	assert_int_equal(number_field(summary_of(records), "indirect_bytes"), 5040);
	assert_int_equal(count_of(records_of(target, "--possible"), "group"), 4);
}

static void a_cycle_has_its_members(void **state)
{
	const json_t *groups = records_of_type(records_of(target_start("cycles"), ""), "group");
	size_t lengths = 0;

	(void)state;
	for (size_t i = 0; i < json_array_size(groups); i++) {
		const json_t *group = json_array_get(groups, i);
		const json_t *members = json_object_get(group, "cycle_members");

		assert_true(json_equal(json_array_get(members, 0),
				       json_array_get(json_object_get(group, "addresses"), 0)));
		lengths |= 1U << json_array_size(members);
	}
	/* The ring of five is linked both ways. */
	assert_int_equal(lengths, 1 << 1 | 1 << 2);
}

static void blocks_are_listed_on_request(void **state)
{
	struct target *target = target_start("cycles");
	json_t *lost = records_of(target, "--blocks");

	(void)state;
	assert_int_equal(count_of(lost, "block"), 9);
	target = target_start("tls_dlopen");
	json_t *all = records_of(target, "--blocks=all");

	assert_int_equal(count_of(all, "block"), number_field(summary_of(all), "blocks"));
	assert_int_equal(count_of(records_of(target, "--blocks all"), "block"),
			 count_of(all, "block"));
	assert_contains(leaks_of(target_start("leak_kinds"), "--blocks"),
			"  200  possible    #3\n");
}

static void contents_can_be_withheld(void **state)
{
	struct target *target = target_start("leak_kinds");
	const char *json = leaks_of(target, "--json --no-contents");

	(void)state;
	assert_contains(leaks_of(target, "--json"), "#key");
	assert_null(strstr(json, "#key"));
	assert_null(strstr(json, "preview"));
	assert_null(strstr(leaks_of(target, "--no-contents"), "contents"));
}

static void incomplete_outranks_leaks_and_strings_stay_text(void **state)
{
	static const char odd[] = "a" ESCAPE "\xff";
	const struct rootscan_summary summary = { .allocator = odd,
						  .blocks = 1,
						  .leaked_blocks = 1 };
	const struct rootscan_group group = { .state = ROOTSCAN_STATE_LEAKED,
					      .shape = "text",
					      .type = odd,
					      .preview = (const uint8_t *)odd,
					      .preview_size = strlen(odd) };
	const struct reply replies[] = {
		{ RS_MESSAGE_HELLO, &rs_own_hello },
		{ ROOTSCAN_RECORD_SUMMARY, &summary },
		{ ROOTSCAN_RECORD_GROUP, &group },
		{ ROOTSCAN_RECORD_SUMMARY, &summary },
		{ 0 },
	};
	const char *text = output_with(INCOMPLETE, against_mock(replies, "leaks"));

	(void)state;
	assert_null(strpbrk(text, ESCAPE "\xff"));
	assert_contains(text, "contents  \"a\\x1b\\xff\"");
	assert_contains(text, "leaked in 1 block, but the report is incomplete");
}

/* Starts `leaks` on the terminal, against a daemon that reports progress and then sends `last`. */
static struct process *start_on(const struct terminal *terminal, struct reply last)
{
	const char *line = "TERM=xterm exec \"$0\" leaks --socket \"$1\" " NO_PID " 2>\"$2\"";
	const struct reply replies[] = {
		{ RS_MESSAGE_HELLO, &rs_own_hello },
		{ ROOTSCAN_RECORD_PROGRESS, &(struct rootscan_progress){ "copy" ESCAPE, 1, 2 } },
		last,
		{ 0 },
	};

	/* A shell has its background jobs, as this test may be, ignore it. */
	signal(SIGINT, SIG_DFL);
	return process_start(ARGV("sh", "-c", line, build_path("rootscan"),
				  mock_daemon_start(replies), terminal->path));
}

static void interrupt_erases_the_progress_bar(void **state)
{
	const struct terminal *terminal = terminal_open();
	struct process *process = start_on(terminal, (struct reply){ 0 });

	(void)state;
	assert_string_equal(terminal_read(terminal, "]"),
			    ERASE_LINE "copy?           50% [###############               ]");
	assert_int_equal(kill(process->pid, SIGINT), 0);
	assert_int_equal(process_finish(process), 128 + SIGINT);
	assert_string_equal(terminal_read(terminal, ERASE_LINE), ERASE_LINE);
}

static void failure_erases_the_progress_bar(void **state)
{
	const struct terminal *terminal = terminal_open();
	const struct rs_wire_error error = { RS_ELIMIT, "too large" };

	(void)state;
	assert_int_equal(
		process_finish(start_on(terminal, (struct reply){ RS_MESSAGE_ERROR, &error })),
		FAILED);
	assert_contains(terminal_read(terminal, "\n"), "]" ERASE_LINE "rootscan: too large");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(text_explains_each_group_and_the_totals),
		live_test(top_says_what_it_leaves_out),
		live_test(json_has_the_groups_and_the_totals),
		live_test(a_cycle_has_its_members),
		live_test(blocks_are_listed_on_request),
		live_test(contents_can_be_withheld),
		live_test(incomplete_outranks_leaks_and_strings_stay_text),
		live_test(interrupt_erases_the_progress_bar),
		live_test(failure_erases_the_progress_bar),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
