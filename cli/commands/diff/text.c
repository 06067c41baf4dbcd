/* The report of `rootscan diff` as text for people. */
#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "cli/commands/diff/report.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/text.h"

enum {
	BYTES_WIDTH = 14,
	BLOCKS_WIDTH = 12,
};

static void put_change(int64_t change, size_t width)
{
	struct phrase size = as_number((uint64_t)imaxabs(change));

	text_pad(strlen(size.text) + 1, width);
	printf("%c%s", change > 0 ? '+' : change < 0 ? '-' : ' ', size.text);
}

static void put_title(const char *title, const char *noun, const char *third_column)
{
	text_style(STYLE_FAINT);
	printf("\n%*s%*s%*s  ", BYTES_WIDTH, "BYTES", BLOCKS_WIDTH, "BLOCKS", ADDRESS_WIDTH + 2,
	       third_column);
	text_style(STYLE_HEADING);
	printf("%s%s", title, noun);
	text_style(STYLE_PLAIN);
	put_char('\n');
}

static void show_row(const struct change *change)
{
	put_change(bytes_change(change), BYTES_WIDTH);
	put_change(blocks_change(change), BLOCKS_WIDTH);
	put_string("  ");
	if (change->new.address)
		text_address(change->new.address);
	else
		printf("%*s", ADDRESS_WIDTH, as_number(change->new.bytes).text);
	text_line("  %s", change->new.name);
}

static void show_rows(const struct changes *changes, size_t count)
{
	int64_t grown = 0, shrunk = 0;

	for (size_t i = 0; i < changes->count; i++) {
		int64_t change = bytes_change(&changes->at[i]);

		if (i < count)
			show_row(&changes->at[i]);
		else
			*(change > 0 ? &grown : &shrunk) += change;
	}
	if (count < changes->count)
		printf("Not shown: %s, with %s gained and %s given back; see --top all.\n",
		       as_count(changes->count - count, "more row").text,
		       as_size((uint64_t)grown).text, as_size((uint64_t)-shrunk).text);
}

static void show_side(const struct side *side)
{
	printf("%s: ", side->label);
	show_process_name(&side->summary);
	printf("%s in %s", as_size(side->summary.bytes).text,
	       as_count(side->summary.blocks, "block").text);
	text_style(STYLE_PLAIN);
	if (side->summary.captured_at_us)
		printf(", at %s", as_time(side->summary.captured_at_us).text);
	put_char('\n');
}

static void show_notes(const struct notes *notes, const char *side)
{
	for (size_t i = 0; i < notes->count; i++) {
		if (side)
			printf("%s: ", side);
		show_note(&notes->at[i]);
	}
}

static void put_difference(const char *what, uint64_t old, uint64_t new)
{
	printf("%s %s", what, new > old ? "grew by " : new < old ? "shrank by " : "kept its size");
	if (new != old)
		put_string(as_size(rs_max(old, new) - rs_min(old, new)).text);
}

static void show_headline(const struct diff_report *report)
{
	const struct rootscan_summary *old = &report->old->summary, *new = &report->new->summary;

	text_style(STYLE_HEADING);
	put_difference(*new->unchecked_heaps ? "malloc's heap" : "The heap", old->bytes,
		       new->bytes);
	if (old->resident_bytes && new->resident_bytes)
		put_difference("; resident memory", old->resident_bytes, new->resident_bytes);
	if (old->unsplit_bytes != new->unsplit_bytes)
		put_difference("; memory in other mappings", old->unsplit_bytes,
			       new->unsplit_bytes);
	put_string(".\n");
	text_style(report->leaks.total_blocks || !report->complete ? STYLE_WARNING : STYLE_HEADING);
	if (report->leaks.total_blocks)
		printf("%s newly leaked in %s", as_size(report->leaks.total_bytes).text,
		       as_count(report->leaks.total_blocks, "block").text);
	else
		put_string("No new leaks");
	show_caveats("", report->complete);
	text_style(STYLE_PLAIN);
	put_string(report->leaks.by_address
			   ? "\n"
			   : " Not known to be one run, so leaks are compared by group.\n");
}

void diff_show_text(const struct diff_report *report, uint64_t top)
{
	const struct side *old = report->old, *new = report->new;

	show_side(old);
	show_side(new);
	show_notes(&old->notes, old->label);
	show_notes(&new->notes, new->label);
	show_notes(&report->warnings, NULL);
	show_headline(report);
	if (report->causes.count)
		put_char('\n');
	show_causes(&report->causes, top);
	for (size_t i = 0; i < report->ranking_count; i++) {
		const struct ranking *ranking = &report->rankings[i];

		if (ranking->changes.count == 0)
			continue;
		put_title("By ", ranking->by, "BYTES NOW");
		show_rows(&ranking->changes, ranking->whole ? SIZE_MAX : top);
	}
	if (report->leaks.groups.count) {
		put_title("New leaks", "", report->leaks.by_address ? "FIRST AT" : "BYTES NOW");
		show_rows(&report->leaks.groups, top);
	}
	if (*new->summary.unchecked_heaps) {
		put_string("\nOnly malloc's blocks were compared");
		show_caveats(new->summary.unchecked_heaps, report->complete);
		put_char('\n');
	}
}
