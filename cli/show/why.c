#include "cli/show/why.h"

#include <inttypes.h>

#include "base/util.h"
#include "cli/output/names.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/text.h"

enum {
	DEFAULT_TOP = 20,
	POINTER_WIDTH = 24
};

static void put_block(const struct hop *hop)
{
	text_address(hop->address);
	put_string("  ");
	text_styled(STYLE_HEADING, hop->name);
	printf(", %s", as_size(hop->size).text);
	if (hop->state != ROOTSCAN_STATE_REACHABLE) {
		put_string(", ");
		text_styled(STYLE_WARNING, state_name(hop->state));
	}
	if (hop->reason)
		printf(" (%s)", rs_constant_name(rs_reasons, hop->reason, "unknown"));
}

static void put_weakness(const struct hop *via, const char *lead)
{
	const struct rs_constant *kind = rs_constant_of(rs_weaknesses, via->weakness);

	if (kind)
		printf("%s%s", lead, kind->meaning);
}

static void show_path(const struct hops *hops)
{
	for (const struct hop *hop = hops->at; hop < rs_array_end(hops); hop++) {
		if (hop->repeats)
			printf("  ... through %s of that type\n",
			       as_count(hop->repeats, "more block").text);
		if (hop->address) {
			const struct hop *via = hop > hops->at && !hop[-1].address ? hop - 1 : hop;

			put_string("  ");
			text_pad(text_escape(stdout, via->pointer), POINTER_WIDTH);
			put_string(hop > hops->at ? "-> " : "   ");
			put_block(hop);
			put_weakness(via, "; only by ");
		} else {
			text_styled(STYLE_FUNCTION, hop->name);
		}
		put_char('\n');
	}
	if (hops->expression)
		text_line("That is %s", hops->expression);
}

static void show_referrers(const struct why_view *view)
{
	const struct hops *hops = &view->hops;

	put_block(hops->at);
	printf(": %s\n", as_count(hops->count - 1 + view->left_out, "referrer").text);
	for (const struct hop *hop = hops->at + 1; hop < rs_array_end(hops); hop++) {
		put_string("  ");
		if (hop->address)
			put_block(hop);
		else
			text_styled(STYLE_FUNCTION, hop->name);
		if (*hop->pointer)
			text_print(", at %s", hop->pointer);
		put_weakness(hop, ": ");
		put_char('\n');
	}
	if (view->left_out)
		printf("Not shown: %s more; see --top all.\n", as_number(view->left_out).text);
}

/* Graphviz gives a meaning to backslashes, quotes and entities in a label. */
static void put_label(const char *text)
{
	RS_AUTO_FREE char *safe = NULL;
	size_t size;
	FILE *stream = must_get(open_memstream(&safe, &size));

	text_escape(stream, text);
	need_memory(fclose(stream) == 0);
	for (const char *at = safe; *at; at++) {
		if (*at == '"' || *at == '\\')
			put_char('\\');
		put_char(*at);
		if (*at == '&')
			put_string("amp;");
	}
}

static void put_node(const struct hop *hop, size_t index)
{
	printf("\tn%zu [label=\"", index);
	put_label(hop->name);
	if (hop->address)
		printf("\\n0x%" PRIx64 ", %" PRIu64 " bytes, %s\"];\n", hop->address, hop->size,
		       state_name(hop->state));
	else
		put_string("\", style=\"rounded,bold\"];\n");
}

static void put_edge(size_t from, size_t to, const struct hop *via)
{
	printf("\tn%zu -> n%zu [label=\" ", from, to);
	put_label(via->pointer);
	put_weakness(via, "\\n");
	if (via->repeats)
		printf(", through %" PRIu64 " more\", style=dashed];\n", via->repeats);
	else
		put_string("\"];\n");
}

static void show_graph(const struct why_view *view)
{
	const struct hops *hops = &view->hops;

	put_string("digraph why {\n\tnode [shape=box];\n");
	for (size_t i = 0; i < hops->count; i++) {
		const struct hop *hop = &hops->at[i];

		put_node(hop, i);
		if (i > 0 && view->referrers)
			put_edge(i, 0, hop);
		else if (i > 0)
			put_edge(i - 1, i, hop[-1].address ? hop : hop - 1);
	}
	put_string("\tlabel=\"");
	if (view->left_out)
		printf("%" PRIu64 " more referrers are not shown\\n", view->left_out);
	for (size_t i = 0; i < view->rest.notes.count; i++) {
		put_label(view->rest.notes.at[i].message);
		put_string("\\n");
	}
	put_string("\";\n}\n");
}

static void show_all(const struct why_view *view, const struct rootscan_summary *summary)
{
	if (view->dot) {
		show_graph(view);
		return;
	}
	if (view->referrers)
		show_referrers(view);
	else
		show_path(&view->hops);
	put_char('\n');
	for (size_t i = 0; i < view->rest.notes.count; i++)
		show_note(&view->rest.notes.at[i]);
	show_capture_cost(summary);
}

void show_why(const struct rootscan_record *record, void *view)
{
	struct why_view *why = view;
	struct hops *hops = &why->hops;
	bool refers =
		record->type == ROOTSCAN_RECORD_ROOT || record->type == ROOTSCAN_RECORD_REFERRER;

	if (refers && hops->count > (why->top ? why->top : DEFAULT_TOP)) {
		why->left_out++;
	} else if (record->type == ROOTSCAN_RECORD_ROOT) {
		hops_add_root(hops, record->root);
	} else if (record->type == ROOTSCAN_RECORD_REFERRER) {
		hops_add_block(hops, record->referrer, record->referrer->address);
	} else if (record->type == ROOTSCAN_RECORD_STEP) {
		hops_add_block(hops, record->step,
			       hops->count ? hops->at[hops->count - 1].address : 0);
		if (why->top != UINT64_MAX)
			hops_fold(hops);
	} else if (record->type == ROOTSCAN_RECORD_SUMMARY && hops->count > 0) {
		show_all(why, record->summary);
	} else {
		audit_take(record, &why->rest);
	}
}
