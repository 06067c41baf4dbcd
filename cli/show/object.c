#include "cli/show/object.h"

#include <inttypes.h>

#include "base/util.h"
#include "cli/output/names.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/text.h"

enum {
	OFFSET_WIDTH = 10,
	NAME_WIDTH = 22,
	DEEPEST_INDENT = 32
};

static void show_head(struct object_view *view, const struct rootscan_object *object)
{
	view->start = object->address;
	text_address(object->address);
	put_string("  ");
	if (object->kind == ROOTSCAN_OBJECT_BLOCK) {
		text_styled(STYLE_HEADING, object->type);
		printf(", %s, %s", as_size(object->size).text, state_name(object->state));
		if (object->reason)
			printf(" (%s)", rs_constant_name(rs_reasons, object->reason, "unknown"));
		put_char('\n');
		if (object->state != ROOTSCAN_STATE_LEAKED)
			text_line("Owner: %s", object->owner);
	} else {
		text_styled(STYLE_HEADING, object->place);
		if (object->kind == ROOTSCAN_OBJECT_VARIABLE)
			text_print(": %s%s%s", object->type, *object->type ? ", " : "",
				   as_size(object->size).text);
		put_char('\n');
	}
	if (view->address != object->address)
		printf("0x%" PRIx64 " is at +0x%" PRIx64 ", marked with \">\".\n", view->address,
		       view->address - object->address);
}

static void put_margin(const struct object_view *view, const struct rootscan_member *row)
{
	put_char(view->address != view->start && view->address - row->address < row->size ? '>'
											  : ' ');
	text_style(STYLE_FAINT);
	text_pad(row->outside ? 0 : (size_t)printf(" +0x%" PRIx64, row->offset), OFFSET_WIDTH);
	text_style(STYLE_PLAIN);
}

/* Two spaces part the things on a row. */
static void separate(bool *begun)
{
	if (*begun)
		put_string("  ");
	*begun = true;
}

static void put_contents(const struct rootscan_member *row)
{
	bool begun = false;

	if (*row->value || row->target) {
		separate(&begun);
		if (row->target)
			text_address(row->target);
		else
			text_escape(stdout, row->value);
	}
	if (*row->target_name) {
		put_string(" -> ");
		text_styled(STYLE_FUNCTION, row->target_name);
	}
	if (*row->text || row->text_cut) {
		separate(&begun);
		text_print("\"%s\"%s", row->text, row->text_cut ? "... (cut)" : "");
	}
	if (row->kind == ROOTSCAN_MEMBER_WORD && !begun) {
		printf("(%s)", as_size(row->size).text);
	} else if (row->count > 1) {
		separate(&begun);
		printf("(%s times)", as_number(row->count).text);
	}
	if (*row->type) {
		separate(&begun);
		text_styled(STYLE_FAINT, *row->value || row->target || *row->text ? ": " : "");
		text_styled(STYLE_FAINT, row->type);
	}
}

static void show_member(struct object_view *view, const struct rootscan_member *row)
{
	put_margin(view, row);
	size_t used = (size_t)printf("%*s", 2 * (int)rs_min(row->depth, DEEPEST_INDENT), "");

	view->cut |= row->kind == ROOTSCAN_MEMBER_CUT || row->text_cut;
	if (row->kind == ROOTSCAN_MEMBER_CUT) {
		printf("... %s cut\n",
		       row->count ? as_count(row->count, "element").text : as_size(row->size).text);
		return;
	}
	if (*row->name)
		text_pad(used + text_styled(STYLE_HEADING, row->name), NAME_WIDTH);
	put_contents(row);
	put_char('\n');
}

static void show_end(const struct object_view *view, const struct rootscan_summary *summary)
{
	put_string(view->cut ? "\nFor more of what is cut, raise --top.\n" : "\n");
	show_capture_cost(summary);
}

void show_object(const struct rootscan_record *record, void *view)
{
	struct object_view *shown = view;

	if (record->type == ROOTSCAN_RECORD_OBJECT)
		show_head(shown, record->object);
	else if (record->type == ROOTSCAN_RECORD_MEMBER)
		show_member(shown, record->member);
	else if (record->type == ROOTSCAN_RECORD_NOTE)
		show_note(record->note);
	else if (record->type == ROOTSCAN_RECORD_SUMMARY)
		show_end(shown, record->summary);
}
