#include "cli/show/leaks.h"

#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/names.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/group.h"
#include "cli/show/total.h"
#include "cli/show/verdicts.h"

enum {
	STATE_WIDTH = 12,
	BLOCK_SIZE_WIDTH = 13,
};

static void start_paragraph(struct leaks_view *view, uint32_t type)
{
	if (view->text.last_type)
		put_char('\n');
	view->text.last_type = type;
}

static void show_group(const struct rootscan_group *group, struct leaks_view *view)
{
	struct group_tally *tally =
		group->state == ROOTSCAN_STATE_LEAKED ? &view->leaked : &view->possible;

	if (tally->shown < view->top) {
		tally->shown++;
		start_paragraph(view, ROOTSCAN_RECORD_GROUP);
		show_group_text(group);
		show_group_stack(group, view->depth);
		if (tally == &view->leaked && !group->pooled && !view->blamable_id) {
			view->blamable_id = group->id;
			view->blamable_size = group->size;
		}
	} else {
		tally->left_out++;
		tally->left_out_blocks += group->blocks + group->indirect_blocks;
		tally->left_out_bytes += group->bytes;
	}
}

static void show_left_out(const struct group_tally *tally, const char *verdict)
{
	if (tally->left_out)
		printf("\nNot shown: %s, %s %s in %s; see --top all.\n",
		       as_count(tally->left_out, "more group").text,
		       as_size(tally->left_out_bytes).text, verdict,
		       as_count(tally->left_out_blocks, "block").text);
}

static void show_block(const struct rootscan_block *block, struct leaks_view *view)
{
	char digits[NUMBER_SIZE];

	if (view->text.last_type != ROOTSCAN_RECORD_BLOCK) {
		start_paragraph(view, ROOTSCAN_RECORD_BLOCK);
		text_style(STYLE_FAINT);
		printf("  %-*s%*s  %-*sGROUP", ADDRESS_WIDTH, "BLOCK", BLOCK_SIZE_WIDTH, "BYTES",
		       STATE_WIDTH, "STATE");
		text_style(STYLE_PLAIN);
		put_char('\n');
	}
	put_string("  ");
	text_address(block->address);
	printf("%*s  ", BLOCK_SIZE_WIDTH, as_number(block->size).text);
	size_t used = text_escape(stdout, state_name(block->state));

	if (block->group) {
		text_pad(used, STATE_WIDTH);
		put_char('#');
		put_span(digits, format_decimal(digits, block->group));
	}
	put_char('\n');
}

static void show_verdict(const struct rootscan_summary *heap, uint32_t state)
{
	static const char *const meanings[] = {
		[ROOTSCAN_STATE_LEAKED] = "no pointer leads here",
		[ROOTSCAN_STATE_INDIRECT] = "held only by leaked blocks",
		[ROOTSCAN_STATE_POSSIBLE] = "no plain pointer leads here",
		[ROOTSCAN_STATE_REACHABLE] = "still referenced",
		[ROOTSCAN_STATE_SUPPRESSED] = "matched by a suppression",
		[ROOTSCAN_STATE_GARBAGE] = "waits for the collector",
	};
	struct verdict_total total = verdict_total(heap, state);
	bool lost = state == ROOTSCAN_STATE_LEAKED || state == ROOTSCAN_STATE_INDIRECT;

	if (lost && total.blocks)
		text_style(STYLE_WARNING);
	printf("%*s: %*s bytes in %*s block%s", STATE_WIDTH, state_name(state),
	       (int)strlen(as_number(heap->bytes).text), as_number(total.bytes).text,
	       (int)strlen(as_number(heap->blocks).text), as_number(total.blocks).text,
	       total.blocks == 1 ? "" : "s");
	text_style(STYLE_PLAIN);
	if (total.blocks) {
		text_pad(0, total.blocks == 1 ? 3 : 2);
		text_styled(STYLE_FAINT, meanings[state]);
	}
	put_char('\n');
}

static void show_conclusion(const struct rootscan_summary *heap, bool children_unchecked)
{
	/* As with a pool or an operator new of the program's own. */
	bool mostly_unsplit = heap->unsplit_bytes > rs_max(heap->bytes, RS_MIB);

	text_style(heap->leaked_blocks || !heap->complete ? STYLE_WARNING : STYLE_HEADING);
	if (heap->leaked_blocks)
		printf("%s leaked in %s", as_size(heap->leaked_bytes).text,
		       as_count(heap->leaked_blocks, "block").text);
	else if (strcmp(heap->allocator, "none") == 0)
		put_string("Nothing was checked: the process has no malloc");
	else
		printf("No leaks %s%s", heap->suppressed_blocks ? "but suppressed ones" : "found",
		       *heap->unchecked_heaps || mostly_unsplit ? " in malloc's blocks" : "");
	if (mostly_unsplit && !*heap->unchecked_heaps)
		printf("; %s of other mappings were only scanned for pointers",
		       as_size(heap->unsplit_bytes).text);
	if (children_unchecked)
		put_string("; the processes that it started were not checked");
	show_caveats(heap->unchecked_heaps, heap->complete);
	text_style(STYLE_PLAIN);
	put_char('\n');
}

static void show_summary(const struct rootscan_summary *heap, struct leaks_view *view)
{
	start_paragraph(view, ROOTSCAN_RECORD_SUMMARY);
	show_process_name(heap);
	printf("%s in %s", as_size(heap->bytes).text, as_count(heap->blocks, "block").text);
	text_style(STYLE_PLAIN);
	text_line(" (allocator: %s)", heap->allocator);
	show_verdict(heap, ROOTSCAN_STATE_LEAKED);
	show_verdict(heap, ROOTSCAN_STATE_INDIRECT);
	show_verdict(heap, ROOTSCAN_STATE_POSSIBLE);
	show_verdict(heap, ROOTSCAN_STATE_REACHABLE);
	if (heap->garbage_blocks)
		show_verdict(heap, ROOTSCAN_STATE_GARBAGE);
	if (heap->suppressed_blocks)
		show_verdict(heap, ROOTSCAN_STATE_SUPPRESSED);
	if (heap->possible_blocks && view->possible.shown == 0)
		put_string("Add --possible to see the groups of possible blocks.\n");
	if (heap->unsplit_bytes)
		printf("Not split into blocks: %s of other mappings, scanned only for pointers.\n",
		       as_size(heap->unsplit_bytes).text);
	if (view->blamable_id && view->runs_on && strcmp(heap->origin, "live") == 0)
		printf("To find the line behind #%" PRIu32 ": rootscan blame %d --size %" PRIu64
		       "\n",
		       view->blamable_id, heap->pid, view->blamable_size);
	show_capture_cost(heap);
	show_conclusion(heap, view->children_unchecked);
	view->text.last_type = 0;
}

void show_leaks(const struct rootscan_record *record, void *view)
{
	struct leaks_view *leaks = view;

	if (record->type == ROOTSCAN_RECORD_PROCESS) {
		leaks->leaked = leaks->possible = (struct group_tally){ 0 };
		leaks->text.last_type = 0;
		show_process_heading(record->process);
		return;
	}
	if (record->type == ROOTSCAN_RECORD_NOTE)
		leaks->children_unchecked |= strcmp(record->note->code, "children-unchecked") == 0;
	if (record->type == ROOTSCAN_RECORD_GROUP) {
		show_group(record->group, leaks);
		return;
	}
	if (leaks->text.last_type == ROOTSCAN_RECORD_GROUP) {
		show_left_out(&leaks->leaked, "leaked");
		show_left_out(&leaks->possible, "possibly leaked");
	}
	if (record->type == ROOTSCAN_RECORD_BLOCK)
		show_block(record->block, leaks);
	else if (record->type == ROOTSCAN_RECORD_SUMMARY)
		show_summary(record->summary, leaks);
	else
		show_text(record, &leaks->text);
}
