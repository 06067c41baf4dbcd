/* `rootscan heap`. */
#include <string.h>

#include "base/util.h"
#include "tests/support/allocators.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"

static json_t *audit(const char *target)
{
	return report(format("heap %s", target));
}

static json_t *record_with(const json_t *records, const char *type, const char *field,
			   const char *value)
{
	const json_t *rows = records_of_type(records, type);

	for (size_t i = 0; i < json_array_size(rows); i++)
		if (strcmp(text_field(json_array_get(rows, i), field), value) == 0)
			return json_array_get(rows, i);
	fail_msg("no %s has the %s %s", type, field, value);
	return NULL;
}

static int64_t blocks_named(const json_t *records, const char *name)
{
	return number_field(record_with(records, "block_type", "name", name), "blocks");
}

static int64_t use_of(const json_t *records, const char *kind)
{
	return number_field(record_with(records, "usage", "kind", kind), "bytes");
}

static int64_t sum_of(const json_t *records, const char *type, const char *field)
{
	const json_t *rows = records_of_type(records, type);
	int64_t sum = 0;

	for (size_t i = 0; i < json_array_size(rows); i++)
		sum += number_field(json_array_get(rows, i), field);
	return sum;
}

static void assert_within_2_percent(int64_t value, uint64_t truth)
{
	assert_in_range(value, truth - truth / 50, truth + truth / 50);
}

static void assert_first_suspect(const json_t *records, const struct target *target,
				 const char *variable, const char *type)
{
	const json_t *suspect = first_of(records, "owner");
	const struct fact *truth = target_fact(target, "cache");

	assert_string_equal(text_field(suspect, "name"), variable);
	assert_string_equal(text_field(suspect, "block_type"), type);
	assert_within_2_percent(number_field(suspect, "retained_blocks"), truth->first);
	assert_within_2_percent(number_field(suspect, "retained_bytes"), truth->second);
}

static void every_block_counts_once(const json_t *records)
{
	int64_t bytes = number_field(summary_of(records), "bytes");

	assert_int_equal(sum_of(records, "owner", "retained_bytes") +
				 sum_of(records, "owner", "shared_bytes"),
			 bytes);
	assert_int_equal(sum_of(records, "block_type", "bytes"), bytes);
	assert_int_equal(sum_of(records, "path", "bytes"), bytes);
}

static void the_rows_add_up_to_the_resident_size(void **state)
{
	struct target *target = allocator_start("forgotten_cache", "100", "");
	json_t *records = audit(target->pid_text);
	const char *status = read_file(format("/proc/%d/smaps_rollup", target->pid));

	(void)state;
	assert_within_2_percent(sum_of(records, "usage", "bytes"),
				strtoull(strstr(status, "Rss:") + strlen("Rss:"), NULL, 10) * 1024);
	assert_within_2_percent(use_of(records, "reachable"),
				(uint64_t)number_field(summary_of(records), "reachable_bytes"));
	assert_int_equal(use_of(records, "leaked"),
			 number_field(summary_of(records), "leaked_bytes"));
	assert_in_range(use_of(records, "mappings"), 15 << 17, 3 << 20);
	assert_int_equal(use_of(records, "shared"), 1 << 19);
	every_block_counts_once(records);
	target_finish(target);
}

static void a_c_cache_is_the_first_suspect(void **state)
{
	struct target *target = allocator_start("forgotten_cache", "100", "");
	json_t *records = audit(target->pid_text);
	const json_t *suspect = first_of(records, "owner");

	(void)state;
	if (strstr(current_allocator()->suffix, "static")) /* and stripped */
		assert_within_2_percent(number_field(suspect, "retained_bytes"),
					target_fact(target, "cache")->second);
	else
		assert_first_suspect(records, target, "session_cache", "session");
}

static void dwarf_names_c_structs_and_a_lost_one_by_likeness(void **state)
{
	struct target *target = target_start("forgotten_cache");
	json_t *records = audit(target->pid_text);
	const char *leaks = output_with(LEAKS, rootscan(format("leaks %d", target->pid)));

	(void)state;
	assert_int_equal(blocks_named(records, "session"), 20000);
	assert_int_equal(blocks_named(records, "user"), 3000);
	assert_int_equal(blocks_named(records, "session *[]"), 1);
	assert_int_equal(blocks_named(records, "session?"), 1);
	assert_contains(leaks, "type      session?\n");
	assert_true(use_of(records, "free") > 1900000);
}

static void a_cxx_cache_is_the_first_suspect(void **state)
{
	struct target *target = target_start("debug/shop");
	json_t *records = audit(target->pid_text);

	(void)state;
	assert_first_suspect(records, target, "order_cache", "Order");
	assert_int_equal(blocks_named(records, "std::list node<std::string>"), 2000);
	every_block_counts_once(records);
	assert_contains(output(rootscan(format("heap %d", target->pid))),
			"1. order_cache (global in libshop.so) keeps 5.7 MiB (90%), chiefly in "
			"20,000 x Order\n");
}

static void stripped_cxx_has_classes_and_guesses(void **state)
{
	struct target *target = target_start("stripped/shop");
	json_t *records = audit(target->pid_text);

	(void)state;
	assert_first_suspect(records, target, "order_cache", "Order");
	assert_int_equal(blocks_named(records, "Product (make_shared)"), 2000);
	assert_int_equal(blocks_named(records, "std::unordered_map node?"), 20000);
	assert_int_equal(blocks_named(records, "std::map node?"), 2000);
	assert_int_equal(blocks_named(records, "std::list node?"), 2000);
	assert_int_equal(blocks_named(records, "std::vector storage?"), 20000);
	assert_int_equal(blocks_named(records, "std::string text?"), 24000);
	assert_contains(output_with(LEAKS, rootscan(format("leaks %d", target->pid))),
			"type      billing::Invoice\n");
}

static void a_long_list_is_one_row(void **state)
{
	struct target *target =
		target_start_command(ARGV(target_path("forgotten_cache"), "1000000"));
	json_t *records = audit(target->pid_text);
	const json_t *list = record_with(records, "path", "name", "job");

	(void)state;
	assert_string_equal(text_field(first_of(records, "owner"), "name"), "jobs");
	assert_int_equal(number_field(list, "own_blocks"), 1000000);
	assert_int_equal(number_field(first_of(records, "holder"), "retained_blocks"), 1000000);
	assert_true(count_of(records, "path") < 100);
}

/* All but the summary, and the advice that only a running process can follow. */
static const char *rows_of(const char *arguments)
{
	char *text = output(rootscan(format("heap --json %s", arguments)));

	*strstr(text, "{\"type\":\"summary\"") = '\0';
	for (char *advice; (advice = strstr(text, " `rootscan blame ")) != NULL;)
		memmove(advice, strchr(advice, '"'), strlen(strchr(advice, '"')) + 1);
	return text;
}

static void a_recording_and_any_number_of_jobs_give_the_same(void **state)
{
	struct target *target = target_start("debug/shop");
	const char *path = format("%s/shop.core", temporary_folder());
	const char *live = rows_of(target->pid_text);

	(void)state;
	output(rootscan(format("record %d -o %s", target->pid, path)));
	target_finish(target);
	assert_string_equal(rows_of(format("%s --jobs 1", path)), live);
	assert_string_equal(rows_of(format("%s --jobs 5", path)), live);
}

int main(void)
{
	const struct CMUnitTest of_each_allocator[] = {
		live_test(the_rows_add_up_to_the_resident_size),
		live_test(a_c_cache_is_the_first_suspect),
	};
	const struct CMUnitTest tests[] = {
		live_test(dwarf_names_c_structs_and_a_lost_one_by_likeness),
		live_test(a_cxx_cache_is_the_first_suspect),
		live_test(stripped_cxx_has_classes_and_guesses),
		live_test(a_long_list_is_one_row),
		live_test(a_recording_and_any_number_of_jobs_give_the_same),
	};

	return run_under_allocators("heap", of_each_allocator, RS_COUNT(of_each_allocator)) +
	       cmocka_run_group_tests(tests, NULL, NULL);
}
