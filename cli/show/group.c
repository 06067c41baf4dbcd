#include "cli/show/group.h"

#include <inttypes.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/show/backtrace.h"
#include "protocol/records.h"

enum {
	INDENT = 4,
	LABEL_WIDTH = 10,
	LINE_WIDTH = 80,
	WORD = sizeof(uint64_t),
	SHOWN_ADDRESSES = 3,
};

static void put_label(const char *label)
{
	text_pad(0, INDENT);
	text_pad(text_styled(STYLE_FAINT, label), LABEL_WIDTH);
}

static void show_headline(const struct rootscan_group *group)
{
	bool leaked = group->state == ROOTSCAN_STATE_LEAKED;

	text_style(leaked ? STYLE_WARNING : STYLE_HEADING);
	printf("#%-*" PRIu32 " %s %s", INDENT - 2, group->id, as_size(group->bytes).text,
	       leaked ? "leaked" : "possibly leaked");
	text_style(STYLE_PLAIN);
	printf(": %s x %s", as_number(group->blocks).text, as_count(group->size, "byte").text);
	if (group->indirect_blocks)
		printf(", holding %s in %s", as_size(group->indirect_bytes).text,
		       as_count(group->indirect_blocks, "more block").text);
	put_char('\n');
}

/* Names the offsets of the words that have this letter, and gives whether there are any. */
static bool put_pointers(const char *shape, char letter, const char *target, bool continues)
{
	const char *first = strchr(shape, letter);

	if (!first)
		return false;
	if (continues) {
		put_char('\n');
		put_label("");
	}
	printf("%s %s at", strchr(first + 1, letter) ? "pointers" : "a pointer", target);
	for (const char *word = first; word; word = strchr(word + 1, letter))
		printf("%s +%td", word == first ? "" : ",", (word - shape) * WORD);
	return true;
}

static void show_shape(const struct rootscan_group *group)
{
	const char *shape = group->shape;
	size_t words = strlen(shape);

	put_label("shape");
	if (strcmp(shape, "text") == 0) {
		put_string("text");
	} else if (strcmp(shape, "zeros") == 0) {
		put_string("begins with zeros");
	} else {
		bool any = put_pointers(shape, 'p', "to the heap", false);

		any |= put_pointers(shape, 'm', "into the program or a library", any);
		if (!any && words * WORD < group->size)
			printf("data, with no pointer in its first %zu bytes", words * WORD);
		else if (!any)
			put_string("data, with no pointer");
	}
	put_char('\n');
}

static void show_cycle(const struct rootscan_group *group)
{
	put_label("cycle");
	printf("%s is reached again from what it points to\n",
	       group->blocks == 1 ? "the block" : "each block");
	if (*group->cycle_links) {
		put_label("");
		put_string("through ");
		text_styled_line(STYLE_FUNCTION, group->cycle_links);
	}
	if (group->address_count == 0)
		return;
	put_label("");
	text_address(group->addresses[0]);
	for (size_t i = 1; i < rs_min(group->cycle_member_count, SHOWN_ADDRESSES); i++) {
		put_string(" -> ");
		text_address(group->cycle_members[i]);
	}
	if (group->cycle_member_count > SHOWN_ADDRESSES)
		printf(" -> %zu more", group->cycle_member_count - SHOWN_ADDRESSES);
	put_string(group->cycle_member_count ? " -> " : " -> ... -> ");
	text_address(group->addresses[0]);
	put_char('\n');
}

static void show_addresses(const struct rootscan_group *group)
{
	size_t count = rs_min(group->address_count, SHOWN_ADDRESSES);

	put_label("at");
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			put_string(", ");
		text_address(group->addresses[i]);
	}
	if (group->blocks > count)
		printf(" and %s more", as_number(group->blocks - count).text);
	put_char('\n');
}

static void show_preview_text(const struct rootscan_group *group)
{
	RS_AUTO_FREE char *text =
		must_get(strndup((const char *)group->preview, group->preview_size));

	put_char('"');
	text_styled(STYLE_FUNCTION, text);
	put_char('"');
	if (strlen(text) == group->preview_size && group->preview_size < group->size)
		put_string("...");
}

static void show_preview_words(const struct rootscan_group *group)
{
	size_t used = 0;

	for (size_t at = 0; at + WORD <= group->preview_size; at += WORD) {
		char text[24];
		uint64_t word;

		memcpy(&word, group->preview + at, WORD);
		size_t length = (size_t)snprintf(text, sizeof text, "%#" PRIx64, word);

		if (INDENT + LABEL_WIDTH + used + length >= LINE_WIDTH) {
			put_char('\n');
			put_label("");
			used = 0;
		}
		used += (size_t)printf("%s%s", used ? " " : "", text);
	}
	if (group->preview_size < group->size)
		put_string(" ...");
}

static void show_preview(const struct rootscan_group *group)
{
	put_label("contents");
	if (strcmp(group->shape, "text") == 0)
		show_preview_text(group);
	else
		show_preview_words(group);
	put_char('\n');
}

void show_group_text(const struct rootscan_group *group)
{
	show_headline(group);
	if (*group->type) {
		put_label("type");
		text_styled_line(STYLE_FUNCTION, group->type);
	} else if (*group->name) {
		put_label("name");
		text_styled_line(STYLE_FUNCTION, group->name);
	}
	if (group->reason) {
		const struct rs_constant *reason = rs_constant_of(rs_reasons, group->reason);

		put_label("reached");
		printf("only by way of %s\n", reason ? reason->meaning : "a disguised pointer");
	}
	show_shape(group);
	if (group->cycle)
		show_cycle(group);
	show_addresses(group);
	if (group->preview_size > 0 && strcmp(group->shape, "zeros") != 0)
		show_preview(group);
}

void show_group_stack(const struct rootscan_group *group, uint64_t depth)
{
	struct rootscan_backtrace stack = group->stack;

	if (stack.caller_count == 0)
		return;
	/* What has called main is the same in every program. */
	for (size_t i = stack.caller_count; i-- > stack.blamed;)
		if (strcmp(stack.names + stack.callers[i].function, "main") == 0) {
			stack.caller_count = i + 1;
			stack.cut = false;
			break;
		}
	text_pad(0, INDENT);
	text_styled_line(STYLE_FAINT, "allocated by");
	show_backtrace(&stack, depth, INDENT);
}
