/* The findings of `rootscan heap` about blocks: leaks, and what an owner keeps. */
#include <string.h>

#include "base/util.h"
#include "tests/support/allocators.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"

#define ENTRY_SIZE 216

static json_t *findings_of(const struct target *target)
{
	return records_of_type(report(format("heap %d", target->pid)), "finding");
}

static struct target *mistake(const char *name)
{
	return target_start_command(ARGV(target_path("mistakes"), name));
}

static const json_t *assert_finding(const json_t *findings, size_t place, const char *kind,
				    const char *owner, int64_t count)
{
	const json_t *finding = json_array_get(findings, place);

	assert_non_null(finding);
	assert_string_equal(text_field(finding, "kind"), kind);
	assert_string_equal(text_field(finding, "owner"), owner);
	assert_int_equal(number_field(finding, "count"), count);
	assert_true(strlen(text_field(finding, "advice")) > 0);
	return finding;
}

static void a_small_process_has_no_finding(void **state)
{
	struct target *target = target_start("one_leak");

	(void)state;
	assert_int_equal(json_array_size(findings_of(target)), 0);
	assert_contains(output(rootscan(format("heap %d", target->pid))), "None: no one cause");
}

/* The table of 256 MiB was never written. */
static void each_pile_of_one_variable_is_a_finding(void **state)
{
	json_t *findings = findings_of(mistake("two_piles"));
	const json_t *first =
		assert_finding(findings, 0, "retained", "service->shards[]->first", 32000);

	(void)state;
	assert_int_equal(number_field(first, "bytes"), 32000 * ENTRY_SIZE);
	assert_string_equal(text_field(first, "block_type"), "entry");
	assert_contains(text_field(first, "evidence"), "\"session of user ");
	assert_finding(findings, 1, "retained", "service->log", 10000);
	assert_int_equal(json_array_size(findings), 2);
}

static void quotes_stay_text_and_can_be_left_out(void **state)
{
	struct target *target = mistake("two_piles");
	const char *text = output(rootscan(format("heap %d", target->pid)));

	(void)state;
	assert_contains(text, "logged in at");
	assert_null(strstr(text, ESCAPE));
	assert_null(strstr(text, "\n  1. logged"));
	assert_null(
		strstr(output(rootscan(format("heap %d --no-contents", target->pid))), "of user"));
	assert_null(strstr(output(rootscan(format("heap %d --no-contents --json", target->pid))),
			   "of user"));
}

static void other_outputs_quote_nothing(void **state)
{
	struct target *target = mistake("two_piles");
	const char *folder = temporary_folder();
	const char *const lines[] = {
		"heap $p --no-contents --html page >/dev/null && cat page",
		"heap $p --no-contents --json --html page >/dev/null && cat page",
		"heap $p --pprof profile >/dev/null && gzip -dcf profile | tr -d '\\0'",
		"heap $p --folded",
		"record $p -o core >/dev/null && rootscan diff core $p --private",
		"diff core $p --json",
		"watch $p --count 2 --every 10ms --json --audit always --prometheus m && cat m",
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(lines); i++) {
		const char *text = output(shell(format("cd %s && p=%d && rootscan --private %s",
						       folder, target->pid, lines[i])));

		assert_true(strlen(text) > 100);
		assert_null(strstr(text, "of user"));
	}
}

static void what_looks_like_a_key_is_not_quoted(void **state)
{
	const json_t *first = json_array_get(findings_of(target_start("forgotten_cache")), 0);

	(void)state;
	assert_contains(text_field(first, "evidence"), "\"token-***\"");
}

static void a_lost_structure_is_one_finding_whatever_its_parts(void **state)
{
	json_t *findings = findings_of(allocator_start("mistakes", "error_path", ""));
	const char *evidence =
		text_field(assert_finding(findings, 0, "leak", "", 3000), "evidence");

	(void)state;
	assert_null(strstr(evidence, "points into")); /* the allocator did not make them */
	assert_contains(evidence, "\"Bearer expired\"");
	assert_contains(evidence, "\"/api/v1/orders/");
}

static void leaks_of_three_sorts_stay_apart(void **state)
{
	json_t *findings = findings_of(mistake("three_leaks"));

	(void)state;
	assert_int_equal(json_array_size(findings), 3);
	assert_contains(text_field(assert_finding(findings, 0, "leak", "", 2000), "message"),
			"2,000 blocks of 4.0 KiB");
	assert_contains(text_field(assert_finding(findings, 1, "leak", "", 2000), "evidence"),
			"\"attachment\"");
	assert_int_equal(number_field(assert_finding(findings, 2, "leak", "", 2000), "bytes"),
			 2000 * 504);
}

static void a_lost_list_is_one_structure_and_no_cycle_to_cut(void **state)
{
	const json_t *finding = assert_finding(findings_of(mistake("lost_list")), 0, "leak", "", 1);

	(void)state;
	assert_int_equal(number_field(finding, "bytes"), 20000 * ENTRY_SIZE);
	assert_null(strstr(text_field(finding, "evidence"), "cycle"));
	assert_null(strstr(text_field(finding, "advice"), "cycle"));
}

static void open_files_get_their_own_advice(void **state)
{
	const json_t *finding = assert_finding(findings_of(mistake("open_files")), 0, "retained",
					       "_IO_list_all", 500);

	(void)state;
	assert_contains(text_field(finding, "advice"), "fclose");
}

static void entries_are_counted_without_types(void **state)
{
	(void)state;
	assert_finding(findings_of(mistake("uneven_tree")), 0, "retained", "nameless", 32767);
	assert_finding(findings_of(mistake("inline_structs")), 0, "retained", "nameless", 10000);
	assert_finding(findings_of(mistake("chunked_queue")), 0, "retained", "nameless", 12800);
}

static void a_pointer_past_a_size_header_is_no_cursor(void **state)
{
	struct target *target = mistake("sized_blocks");
	const json_t *finding = json_array_get(findings_of(target), 0);

	(void)state;
	assert_string_equal(text_field(finding, "owner"), "nameless");
	assert_in_range(number_field(finding, "count"), 9999, 10001);
	/* The stack's way to one of them is shorter. */
	assert_contains(output(rootscan(format("why %d --type '3*-byte*'", target->pid))),
			"nameless (global");
}

/* With jemalloc, an entry's empty tail is where the next entry begins. */
static void what_a_second_table_shares_counts_for_the_larger(void **state)
{
	struct target *target =
		target_start_command(ARGV("/usr/bin/env", "LD_PRELOAD=libjemalloc.so.2",
					  target_path("mistakes"), "shared_keys"));
	json_t *findings = findings_of(target);
	const json_t *first = assert_finding(findings, 0, "retained", "store->all", 20000);

	(void)state;
	assert_in_range(number_field(first, "bytes"), 20000 * 400, 20000 * 440);
	for (size_t i = 1; i < json_array_size(findings); i++)
		assert_false(
			RS_BEGINS(text_field(json_array_get(findings, i), "owner"), "store->all"));
	assert_null(strstr(output(rootscan(format("heap %d --folded", target->pid))), "extras"));
}

static void an_object_in_a_pool_is_no_cursor(void **state)
{
	(void)state;
	assert_finding(findings_of(mistake("pooled_server")), 0, "retained", "nameless", 10000);
}

static void a_thread_local_has_its_name(void **state)
{
	struct target *target = mistake("thread_local_cache");
	const json_t *finding =
		assert_finding(findings_of(target), 0, "retained", "memo.entries", 10000);

	(void)state;
	assert_contains(text_field(finding, "evidence"), "memo is a thread-local variable");
	assert_contains(output(rootscan(format("why %d --type entry", target->pid))),
			format("memo (thread-local in mistakes, thread %d)", target->pid));
}

static void a_mapping_has_the_name_of_its_local(void **state)
{
	(void)state;
	assert_finding(findings_of(mistake("local_mapping")), 0, "retained", "arena.base", 1);
}

int main(void)
{
	const struct CMUnitTest of_each_allocator[] = {
		live_test(a_lost_structure_is_one_finding_whatever_its_parts),
	};
	const struct CMUnitTest tests[] = {
		live_test(a_small_process_has_no_finding),
		live_test(each_pile_of_one_variable_is_a_finding),
		live_test(quotes_stay_text_and_can_be_left_out),
		live_test(other_outputs_quote_nothing),
		live_test(what_looks_like_a_key_is_not_quoted),
		live_test(leaks_of_three_sorts_stay_apart),
		live_test(a_lost_list_is_one_structure_and_no_cycle_to_cut),
		live_test(open_files_get_their_own_advice),
		live_test(entries_are_counted_without_types),
		live_test(a_pointer_past_a_size_header_is_no_cursor),
		live_test(what_a_second_table_shares_counts_for_the_larger),
		live_test(an_object_in_a_pool_is_no_cursor),
		live_test(a_thread_local_has_its_name),
		live_test(a_mapping_has_the_name_of_its_local),
	};

	return run_under_allocators("findings", of_each_allocator, RS_COUNT(of_each_allocator)) +
	       cmocka_run_group_tests(tests, NULL, NULL);
}
