#include "cli/show/heap.h"

#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/findings.h"
#include "cli/show/text.h"

enum {
	DEFAULT_FINDINGS = 5,
	DEFAULT_ROWS = 8,
	AMOUNT_WIDTH = 12,
	BLOCKS_WIDTH = 12,
	KIND_WIDTH = 11,
	NAME_WIDTH = 40,
	/* An owner's insides are shown if it keeps this part of the heap, down to parts of it of
	 * that size. */
	NOTABLE_PART = 20,
	DEEPEST_SHOWN = 5,
};

static unsigned percent(uint64_t part, uint64_t whole)
{
	return whole ? (unsigned)((double)part * 100 / (double)whole + 0.5) : 0;
}

static uint64_t total_usage(const struct audit *audit)
{
	uint64_t total = 0;

	for (size_t i = 0; i < audit->usage.count; i++)
		total += audit->usage.at[i].bytes;
	return total;
}

static void show_headline(const struct audit *audit)
{
	const struct rootscan_summary *heap = &audit->summary;
	uint64_t total = total_usage(audit);

	show_process_name(heap);
	printf("%s %s", as_size(heap->resident_bytes ? heap->resident_bytes : total).text,
	       heap->resident_bytes ? "resident" : "in the file");
	if (heap->swapped_bytes)
		printf(" and %s swapped out", as_size(heap->swapped_bytes).text);
	text_style(STYLE_PLAIN);
	text_line("; %s in %s (allocator: %s)", as_size(heap->bytes).text,
		  as_count(heap->blocks, "block").text, heap->allocator);
}

static void show_notes(const struct audit *audit, bool gaps)
{
	for (size_t i = 0; i < audit->notes.count; i++)
		if ((audit->notes.at[i].incomplete != 0) == gaps)
			show_note(&audit->notes.at[i]);
}

static void show_usage(const struct audit *audit)
{
	uint64_t total = total_usage(audit);

	text_heading("Resident memory");
	for (size_t i = 0; i < audit->usage.count; i++) {
		const struct rootscan_usage *usage = &audit->usage.at[i];

		if (usage->bytes == 0)
			continue;
		printf("%*s %3u%%  ", AMOUNT_WIDTH, as_size(usage->bytes).text,
		       percent(usage->bytes, total));
		text_pad(text_escape(stdout, usage->kind), KIND_WIDTH);
		text_styled_line(STYLE_FAINT, usage_meaning(usage->kind));
	}
}

/* Walks the tree below an owner with a stack of the children to go on from. */
static void show_insides(const struct audit *audit, size_t top, uint64_t least_bytes)
{
	const struct rootscan_path *paths = audit->paths.at;
	size_t parents[DEEPEST_SHOWN + 1] = { top };
	size_t next = top + 1;

	for (size_t depth = 0;;) {
		while (next < audit->paths.count && paths[next].retained_bytes >= least_bytes &&
		       paths[next].parent != paths[parents[depth]].id)
			next++;
		if (depth == DEEPEST_SHOWN || next == audit->paths.count ||
		    paths[next].retained_bytes < least_bytes) {
			if (depth == 0)
				return;
			next = parents[depth--] + 1;
			continue;
		}
		printf("%*s", AMOUNT_WIDTH + 4, as_size(paths[next].retained_bytes).text);
		text_pad(0, 2 + 2 * depth);
		text_line("%s%s%s x %s", paths[next].member, *paths[next].member ? ": " : "",
			  as_number(paths[next].own_blocks).text, paths[next].name);
		parents[++depth] = next++;
	}
}

static void show_owner(const struct audit *audit, size_t place)
{
	const struct rootscan_owner *owner = &audit->owners.at[place];
	uint64_t bytes = owner->retained_bytes + owner->shared_bytes;
	bool mostly_shared = owner->shared_bytes > owner->retained_bytes;
	uint64_t stated = mostly_shared ? bytes : owner->retained_bytes;
	bool one_type = owner->type_blocks == owner->retained_blocks + owner->shared_blocks;
	RS_AUTO_FREE char *title = owner_title(owner);

	printf("%3zu. ", place + 1);
	text_styled(owner->leaked ? STYLE_WARNING : STYLE_FUNCTION,
		    owner->leaked ? "Leaks" : title);
	text_line(" %s %s (%u%%)%s in %s x %s", owner->leaked ? "hold" : "keeps",
		  as_size(stated).text, percent(stated, audit->summary.bytes),
		  one_type ? "" : ", chiefly", as_number(owner->type_blocks).text, owner->type);
	if (owner->shared_bytes > bytes / NOTABLE_PART)
		text_line("     %s %s together with others%s%s", as_size(owner->shared_bytes).text,
			  mostly_shared ? "of that" : "more",
			  *owner->shared_with ? ", such as " : "", owner->shared_with);
	if (bytes < audit->summary.bytes / NOTABLE_PART || one_type)
		return;
	for (size_t i = 0; i < audit->paths.count; i++)
		if (audit->paths.at[i].parent == 0 && audit->paths.at[i].owner == owner->id)
			show_insides(audit, i, bytes / NOTABLE_PART);
}

static void show_owners(const struct audit *audit, uint64_t top)
{
	uint64_t rest = audit->summary.bytes;

	text_heading("Owners: what keeps the heap alive");
	for (size_t i = 0; i < rs_min(audit->owners.count, top); i++) {
		show_owner(audit, i);
		rest -= audit->owners.at[i].retained_bytes + audit->owners.at[i].shared_bytes;
	}
	if (rest != 0)
		printf("     Smaller owners keep %s; see --top all.\n", as_size(rest).text);
}

static void put_type_and_owner(const char *type, const char *owner)
{
	put_string("  ");
	text_pad(text_escape(stdout, type), NAME_WIDTH);
	put_char(' ');
	text_styled_line(STYLE_FAINT, owner);
}

static void show_types(const struct audit *audit, uint64_t top)
{
	text_heading("Types (a ? marks a guess)");
	text_styled_line(
		STYLE_FAINT,
		"    RETAINED         OWN      BLOCKS  TYPE                                     "
		"MAIN OWNER");
	for (size_t i = 0; i < rs_min(audit->types.count, top); i++) {
		const struct rootscan_type *type = &audit->types.at[i];

		printf("%*s%*s%*s", AMOUNT_WIDTH, as_size(type->retained_bytes).text, AMOUNT_WIDTH,
		       as_size(type->bytes).text, BLOCKS_WIDTH, as_number(type->blocks).text);
		put_type_and_owner(type->name, type->owner);
	}
}

/* The buckets of one table would fill the list with rows that say the same. */
static bool repeats_a_holder(const struct audit *audit, const struct rootscan_holder *holder)
{
	for (const struct rootscan_holder *above = audit->holders.at; above < holder; above++)
		if (strcmp(above->type, holder->type) == 0 &&
		    strcmp(above->owner, holder->owner) == 0)
			return true;
	return false;
}

static void show_holders(const struct audit *audit, uint64_t top)
{
	text_heading("Single blocks that keep the most");
	text_styled_line(
		STYLE_FAINT,
		"    RETAINED      BLOCKS  ADDRESS         TYPE                                   "
		"  OWNER");
	for (size_t i = 0, shown = 0; i < audit->holders.count && shown < top; i++) {
		const struct rootscan_holder *holder = &audit->holders.at[i];

		if (top != UINT64_MAX && repeats_a_holder(audit, holder))
			continue;
		shown++;
		printf("%*s%*s  ", AMOUNT_WIDTH, as_size(holder->retained_bytes).text, BLOCKS_WIDTH,
		       as_number(holder->retained_blocks).text);
		text_address(holder->address);
		put_type_and_owner(holder->type, holder->owner);
	}
}

void show_heap(const struct audit *audit, uint64_t top)
{
	show_headline(audit);
	show_notes(audit, true);
	show_findings(audit, top ? top : DEFAULT_FINDINGS);
	show_notes(audit, false);
	show_usage(audit);
	top = top ? top : DEFAULT_ROWS;
	if (audit->summary.blocks > 0) {
		show_owners(audit, top);
		show_types(audit, top);
		show_holders(audit, top);
	}
	put_char('\n');
	show_capture_cost(&audit->summary);
	if (audit->holders.count > 0)
		text_line("For the pointers that lead to a block: rootscan why %s 0x%" PRIx64,
			  audit->target, audit->holders.at[0].address);
	if (*audit->summary.unchecked_heaps) {
		put_string("Only malloc's blocks were audited");
		show_caveats(audit->summary.unchecked_heaps, audit->summary.complete);
		put_char('\n');
	} else if (!audit->summary.complete) {
		text_styled_line(STYLE_WARNING, "The report is incomplete: see above.");
	}
}
