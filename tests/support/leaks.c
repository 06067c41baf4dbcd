#include "tests/support/leaks.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

static bool is_lost(const struct rootscan_block *block)
{
	return block->state == ROOTSCAN_STATE_LEAKED || block->state == ROOTSCAN_STATE_INDIRECT;
}

static void check_verdicts(const struct answer *answer, const struct target *target, bool partial)
{
	uint64_t leaks = 0;

	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];
		bool leak = strcmp(fact->kind, "leak") == 0;

		if (!leak && strcmp(fact->kind, "live") != 0)
			continue;
		const struct rootscan_block *block = find_block(answer, fact->first);
		bool lost = block && is_lost(block);

		if (partial ? lost && !leak : !block || block->size < fact->second || lost != leak)
			fail_msg("\"%s 0x%" PRIx64 " %" PRIu64 "\" has state %d", fact->kind,
				 fact->first, fact->second, block ? (int)block->state : -1);
		leaks += lost;
	}
	assert_int_equal(answer->summary.leaked_blocks, leaks);
	assert_int_equal(answer->summary.blocks, answer->blocks.count);
}

void assert_declared_leaks(const struct answer *answer, const struct target *target)
{
	check_verdicts(answer, target, false);
}

void assert_no_false_leak(const struct answer *answer, const struct target *target)
{
	check_verdicts(answer, target, !answer->summary.complete);
}

const struct rootscan_note *assert_damaged(struct target *target, const char *code)
{
	allow_gap(code);
	const struct answer *answer = scan_heap(connect_private(), target->pid);

	assert_no_false_leak(answer, target);
	target_finish(target);
	return gap_in(answer, code);
}

const struct answer *assert_declared_sources(const struct target *target)
{
	static const char *const sources[] = { [ROOTSCAN_SOURCE_TLS] = "tls",
					       [ROOTSCAN_SOURCE_KEY] = "key",
					       [ROOTSCAN_SOURCE_GLOBAL] = "global",
					       [ROOTSCAN_SOURCE_MAPPING] = "mapping" };
	const struct answer *answer = ask_roots(
		captured(target->pid, OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY)),
		OPTIONS(roots, .flags = ROOTSCAN_ASK_ALL_SOURCES));
	size_t checked = 0;

	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];
		const struct rootscan_root *root = find_root(answer, fact->first, fact->second);

		if (strcmp(fact->kind, "live") == 0 || strcmp(fact->kind, "leak") == 0)
			continue;
		assert_non_null(root);
		assert_in_range(root->source, ROOTSCAN_SOURCE_TLS, ROOTSCAN_SOURCE_MAPPING);
		assert_string_equal(sources[root->source], fact->kind);
		checked++;
	}
	assert_int_equal(checked, 12);
	return answer;
}

void assert_refused(struct target *target, const char *cause)
{
	struct rootscan_client *client =
		captured(target->pid, OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY));
	const struct rootscan_record *record;
	int status = rootscan_ask_leaks(client, NULL);

	while (status >= 0 && (status = rootscan_next(client, &record)) > 0)
		assert_int_not_equal(record->type, ROOTSCAN_RECORD_SUMMARY);
	assert_status(client, status, ROOTSCAN_EUNSUPPORTED);
	assert_contains(rootscan_error(client), cause);
	target_finish(target);
}

void assert_no_step_shows_a_leak(struct target *target, unsigned stride)
{
	enum {
		FIRST_STEPS = 50 /* all scanned: they cover a free */
	};
	struct rootscan_client *client = connect_private();
	unsigned scans = 0;
	unsigned unsettled = 0;

	allow_gap("heap-unsettled");
	for (; process_read_line(target->process); scans++) {
		const struct answer *answer = scan_heap(client, target->pid);
		unsigned steps = scans < FIRST_STEPS ? 1 : stride;

		assert_no_false_leak(answer, target);
		unsettled += !answer->summary.complete;
		assert_int_equal(write(target->process->input, &steps, sizeof steps), sizeof steps);
	}
	print_message("%u scans, %u unsettled\n", scans, unsettled);
	assert_true(scans > FIRST_STEPS && unsettled <= scans / 10);
	target_finish(target);
}

void assert_recording_has_leaks(struct target *target, uint64_t leaked_blocks)
{
	const char *file = format("%s/recording", temporary_folder());

	output(rootscan(format("record %d -o %s", target->pid, file)));
	target_finish(target);
	json_t *summary = summary_of(
		parse_json_lines(output_with(LEAKS, rootscan(format("leaks --json %s", file)))));

	assert_int_equal(number_field(summary, "leaked_blocks"), leaked_blocks);
}
