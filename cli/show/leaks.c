#include "cli/show/leaks.h"

#include <string.h>

#include <inttypes.h>

#include "base/util.h"
#include "cli/output/names.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/caveats.h"
#include "cli/show/group.h"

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
	} else {
		tally->left_out++;
		tally->left_out_blocks += group->blocks + group->indirect_blocks;
		tally->left_out_bytes += group->bytes;
	}
}

static void show_left_out(const struct group_tally *tally, const char *verdict)
{
	if (tally->left_out == 0)
		return;
	put_string("\nNot shown: ");
	text_count(tally->left_out, "more group");
	put_string(", ");
	text_size(tally->left_out_bytes);
	printf(" %s in ", verdict);
	text_count(tally->left_out_blocks, "block");
	put_string("; see --top all.\n");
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
	text_number(block->size, BLOCK_SIZE_WIDTH);
	put_string("  ");
	size_t used = text_escape(stdout, state_name(block->state));

	if (block->group) {
		text_pad(used, STATE_WIDTH);
		put_char('#');
		put_span(digits, format_decimal(digits, block->group));
	}
	put_char('\n');
}

static void show_verdict(const struct rootscan_summary *heap, uint32_t state, uint64_t blocks,
			 uint64_t bytes)
{
	static const char *const meanings[] = {
		[ROOTSCAN_STATE_LEAKED] = "no pointer leads here",
		[ROOTSCAN_STATE_INDIRECT] = "held only by leaked blocks",
		[ROOTSCAN_STATE_POSSIBLE] = "only interior or disguised pointers",
		[ROOTSCAN_STATE_REACHABLE] = "still referenced",
		[ROOTSCAN_STATE_SUPPRESSED] = "matched by a suppression",
	};
	bool lost = state == ROOTSCAN_STATE_LEAKED || state == ROOTSCAN_STATE_INDIRECT;

	if (lost && blocks)
		text_style(STYLE_WARNING);
	printf("%*s: ", STATE_WIDTH, state_name(state));
	text_number(bytes, text_number_width(heap->bytes));
	put_string(" bytes in ");
	text_number(blocks, text_number_width(heap->blocks));
	put_string(blocks == 1 ? " block" : " blocks");
	text_style(STYLE_PLAIN);
	if (blocks) {
		text_pad(0, blocks == 1 ? 3 : 2);
		text_styled(STYLE_FAINT, meanings[state]);
	}
	put_char('\n');
}

static void show_conclusion(const struct rootscan_summary *heap)
{
	/* As with a pool or an operator new of the program's own. */
	bool mostly_unsplit = heap->unsplit_bytes > rs_max(heap->bytes, RS_MIB);

	text_style(heap->leaked_blocks || !heap->complete ? STYLE_WARNING : STYLE_HEADING);
	if (heap->leaked_blocks) {
		text_size(heap->leaked_bytes);
		put_string(" leaked in ");
		text_count(heap->leaked_blocks, "block");
	} else if (strcmp(heap->allocator, "none") == 0) {
		put_string("Nothing was checked: the process has no malloc");
	} else {
		put_string(heap->suppressed_blocks ? "No leaks but suppressed ones"
						   : "No leaks found");
		put_string(*heap->unchecked_heaps || mostly_unsplit ? " in malloc's blocks" : "");
	}
	if (mostly_unsplit && !*heap->unchecked_heaps) {
		put_string("; ");
		text_size(heap->unsplit_bytes);
		put_string(" of other mappings were only scanned for pointers");
	}
	show_caveats(heap->unchecked_heaps, heap->complete);
	text_style(STYLE_PLAIN);
	put_char('\n');
}

static void show_summary(const struct rootscan_summary *heap, struct leaks_view *view)
{
	start_paragraph(view, ROOTSCAN_RECORD_SUMMARY);
	show_process_name(heap);
	text_size(heap->bytes);
	put_string(" in ");
	text_count(heap->blocks, "block");
	text_style(STYLE_PLAIN);
	put_string(" (allocator: ");
	text_escape(stdout, heap->allocator);
	put_string(")\n");
	show_verdict(heap, ROOTSCAN_STATE_LEAKED, heap->leaked_blocks - heap->indirect_blocks,
		     heap->leaked_bytes - heap->indirect_bytes);
	show_verdict(heap, ROOTSCAN_STATE_INDIRECT, heap->indirect_blocks, heap->indirect_bytes);
	show_verdict(heap, ROOTSCAN_STATE_POSSIBLE, heap->possible_blocks, heap->possible_bytes);
	show_verdict(heap, ROOTSCAN_STATE_REACHABLE, heap->reachable_blocks, heap->reachable_bytes);
	if (heap->suppressed_blocks)
		show_verdict(heap, ROOTSCAN_STATE_SUPPRESSED, heap->suppressed_blocks,
			     heap->suppressed_bytes);
	if (heap->possible_blocks && view->possible.shown == 0)
		put_string("Add --possible to see the groups of possible blocks.\n");
	if (heap->unsplit_bytes) {
		put_string("Not split into blocks: ");
		text_size(heap->unsplit_bytes);
		put_string(" of other mappings, scanned only for pointers.\n");
	}
	show_capture_cost(heap);
	show_conclusion(heap);
}

void show_leaks(const struct rootscan_record *record, void *view)
{
	struct leaks_view *leaks = view;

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
