/* The findings about resident memory that is in no block. */
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/allocators.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"

#define LOST_BYTES (8 * RS_MIB)

static json_t *findings_of(const char *target)
{
	return records_of_type(report(format("heap %s", target)), "finding");
}

static json_t *findings_in(const char *mode)
{
	return findings_of(allocator_start("wasted_space", mode, NULL)->pid_text);
}

/* The largest whose `field` begins so, or NULL. */
static json_t *find(const json_t *findings, const char *field, const char *value)
{
	for (size_t i = 0; i < json_array_size(findings); i++)
		if (RS_BEGINS(text_field(json_array_get(findings, i), field), value))
			return json_array_get(findings, i);
	return NULL;
}

static json_t *need(const json_t *findings, const char *field, const char *value)
{
	json_t *finding = find(findings, field, value);

	if (!finding)
		fail_msg("no finding has the %s %s: %s", field, value, json_dumps(findings, 0));
	return finding;
}

static void assert_bytes(const json_t *finding, uint64_t truth, uint64_t percent)
{
	assert_in_range(number_field(finding, "bytes"), truth - truth * percent / 100,
			truth + truth * percent / 100);
}

static bool is_stripped(void)
{
	return strstr(current_allocator()->suffix, "static") != NULL;
}

/* These allocators would otherwise give memory back by the clock. */
static void delay_purges(const char *milliseconds)
{
	setenv("MALLOC_CONF", "dirty_decay_ms:-1", 1);
	setenv("MIMALLOC_DECOMMIT_DELAY", milliseconds, 1);
	setenv("MIMALLOC_PURGE_DELAY", milliseconds, 1);
}

static uint64_t resident_after(const struct target *target, const char *order)
{
	assert_int_equal(write(target->process->input, order, 1), 1);
	return strtoull(process_read_line(target->process), NULL, 10);
}

static void returnable_is_what_a_trim_gives_back(void **state)
{
	(void)state;
	delay_purges("600000");
	struct target *target = allocator_start("wasted_space", "returnable", NULL);
	json_t *finding = find(findings_of(target->pid_text), "kind", "returnable");

	if (strcmp(current_allocator()->name, "musl") == 0) {
		assert_null(finding); /* it unmaps at once */
		return;
	}
	assert_non_null(finding);
	assert_contains(text_field(finding, "message"), current_allocator()->name);
	uint64_t before = resident_after(target, "r");

	/* Not every release of mimalloc purges when asked, so a twin shows what the advice gains.
	 */
	if (strcmp(current_allocator()->name, "mimalloc") == 0) {
		delay_purges("0");
		target = allocator_start("wasted_space", "returnable", NULL);
	}
	assert_bytes(finding, before - resident_after(target, "t"), 5);
}

static void a_few_blocks_pin_the_rest(void **state)
{
	(void)state;
	json_t *finding = need(findings_in("pinned"), "kind", "pinned");

	assert_bytes(finding, 7 * RS_MIB, 20);
	assert_in_range(number_field(finding, "count"), 2000, 2100);
	assert_contains(text_field(finding, "owner"), is_stripped() ? "wasted_space" : "entries");
}

static void full_pages_are_not_pinned(void **state)
{
	(void)state;
	assert_null(find(findings_in("dense"), "kind", "pinned"));
}

static void unjoined_threads_are_counted(void **state)
{
	(void)state;
	json_t *finding = need(findings_in("unjoined"), "kind", "unjoined-threads");

	assert_int_equal(number_field(finding, "count"), 60);
	assert_in_range(number_field(finding, "bytes"), 12 * RS_KIB * 60, 40 * RS_KIB * 60);
	assert_contains(text_field(finding, "owner"),
			is_stripped() ? "wasted_space_musl_static+0x" : "job");
	assert_null(find(findings_in("joined"), "kind", "unjoined-threads"));
}

static void the_results_of_unjoined_threads_count_once(void **state)
{
	(void)state;
	json_t *findings = findings_in("results");

	assert_in_range(number_field(need(findings, "kind", "unjoined-threads"), "bytes"),
			64 * RS_KIB * 60, 104 * RS_KIB * 60);
	assert_int_equal(json_array_size(findings), 1);
}

static void tails_of_mappings_are_lost(void **state)
{
	(void)state;
	json_t *finding = need(findings_in("tails"), "kind", "mappings");

	assert_bytes(finding, LOST_BYTES, 10);
	assert_contains(text_field(finding, "evidence"), "unpacked row");
}

static void mappings_in_use_are_not_lost(void **state)
{
	(void)state;
	assert_null(find(findings_in("healthy"), "kind", "mappings"));
}

static void leaked_blocks_pin_too(void **state)
{
	(void)state;
	assert_contains(
		text_field(need(findings_in("pinned-by-leaks"), "kind", "pinned"), "advice"),
		"leaked");
}

static void the_top_of_a_threads_arena_is_beyond_a_trim(void **state)
{
	(void)state;
	struct target *target = allocator_start("wasted_space", "top", NULL);
	json_t *finding = need(findings_of(target->pid_text), "kind", "returnable");

	assert_bytes(finding, 16 * RS_MIB, 5);
	assert_contains(text_field(finding, "advice"), "M_TRIM_THRESHOLD");
	assert_true(resident_after(target, "t") > 16 * RS_MIB);
}

static void a_mapping_merged_with_one_in_use_is_probably_lost(void **state)
{
	(void)state;
	json_t *finding = need(findings_in("merged"), "kind", "mappings");

	assert_bytes(finding, LOST_BYTES, 1);
	assert_contains(text_field(finding, "message"), "probably");
}

static void one_merged_above_is_only_suspected(void **state)
{
	(void)state;
	json_t *findings = findings_in("above");

	assert_null(find(findings, "kind", "mappings"));
	assert_contains(text_field(need(findings, "owner", "sized"), "evidence"),
			"only the 1.0 MiB");
}

static void traces_in_the_c_librarys_frames_keep_no_mapping(void **state)
{
	(void)state;
	const struct target *target = allocator_start("wasted_space", "traces", NULL);

	await(RS_BEGINS(read_file(format("/proc/%d/syscall", target->pid)), "0 "));
	assert_bytes(need(findings_of(target->pid_text), "kind", "mappings"), LOST_BYTES, 1);
}

static void mappings_of_files_are_lost_one_by_one(void **state)
{
	(void)state;
	json_t *finding = need(findings_in("files"), "kind", "mappings");

	assert_bytes(finding, LOST_BYTES, 10);
	assert_int_equal(number_field(finding, "count"), 32);
	assert_contains(text_field(finding, "evidence"), "memfd:frames");
}

static void a_leaked_block_keeps_no_mapping(void **state)
{
	(void)state;
	json_t *finding = need(findings_in("holders"), "kind", "mappings");

	assert_bytes(finding, LOST_BYTES, 1);
	assert_contains(text_field(finding, "advice"), "leaked blocks");
}

static void kept_memory_has_its_owner(void **state)
{
	(void)state;
	json_t *findings = findings_in("healthy");

	assert_bytes(need(findings, "owner", "rows"), 5 * RS_MIB, 1);
	assert_bytes(need(findings, "owner", "index_pages"), 2 * RS_MIB, 1);
	assert_bytes(need(findings, "owner", "big_table"), 3 * RS_MIB, 1);
	assert_bytes(need(findings, "owner", "segment"), 4 * RS_MIB, 1);
}

static void a_recording_tells_the_same_and_contents_can_be_withheld(void **state)
{
	(void)state;
	const char *pid = allocator_start("wasted_space", "tails", NULL)->pid_text;
	const char *file = format("%s/tails.core", temporary_folder());

	assert_int_equal(rootscan(format("record %s -o %s", pid, file)).status, 0);
	json_t *finding = need(findings_of(format("%s --no-contents", file)), "kind", "mappings");

	assert_bytes(finding, LOST_BYTES, 1);
	assert_null(strstr(text_field(finding, "evidence"), "unpacked"));
}

int main(void)
{
	const struct CMUnitTest under_glibc[] = {
		live_test(leaked_blocks_pin_too),
		live_test(the_results_of_unjoined_threads_count_once),
		live_test(the_top_of_a_threads_arena_is_beyond_a_trim),
		live_test(a_mapping_merged_with_one_in_use_is_probably_lost),
		live_test(one_merged_above_is_only_suspected),
		live_test(traces_in_the_c_librarys_frames_keep_no_mapping),
		live_test(mappings_of_files_are_lost_one_by_one),
		live_test(a_leaked_block_keeps_no_mapping),
		live_test(kept_memory_has_its_owner),
		live_test(a_recording_tells_the_same_and_contents_can_be_withheld),
	};
	const struct CMUnitTest under_each[] = {
		live_test(returnable_is_what_a_trim_gives_back),
		live_test(a_few_blocks_pin_the_rest),
		live_test(full_pages_are_not_pinned),
		live_test(unjoined_threads_are_counted),
		live_test(tails_of_mappings_are_lost),
		live_test(mappings_in_use_are_not_lost),
	};
	int failed = cmocka_run_group_tests(under_glibc, NULL, NULL);

	return failed + run_under_allocators("space", under_each, RS_COUNT(under_each));
}
