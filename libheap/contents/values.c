/* Memory of a known type, as members with their values. */
#include <inttypes.h>
#include <stdio.h>

#include "base/phrase.h"
#include "libheap/contents/holdings.h"
#include "libheap/contents/numbers.h"
#include "libheap/contents/object.h"

enum {
	DEEPEST = 32,
	FEWEST_FOLDED = 3,
	FEWEST_ELEMENTS = 2,
	INNER_SHARE = 4, /* of a list's limit, for the lists within it */
	SHOWN_BYTES = 32,
	LONGEST_SLACK = 24 /* that an allocator adds to a small block */
};

struct lister {
	struct rs_listing *listing;
	struct rs_entered entered;
};

struct value {
	struct rs_member member; /* its offset plays no part */
	const char *type;
	uint64_t address;
	uint64_t end;     /* of the room that an array without a length has */
	uint64_t repeats; /* or 0 */
	uint64_t limit;
	uint32_t depth; /* of the rows of its parts */
	uint32_t level; /* of recursion */
	bool headless;  /* it has no row of its own, as the object and a base class do */
};

static void list_value(struct lister *lister, struct value value);

static struct rootscan_member row_of(const struct value *value)
{
	return (struct rootscan_member){
		ROOTSCAN_MEMBER_TYPED,
		value->depth - !value->headless,
		.address = value->address,
		.size = rs_member_size(&value->member) * rs_max(value->repeats, 1),
		.count = value->repeats,
		.name = value->member.name,
		.type = value->type
	};
}

static struct value part_of(const struct value *whole, struct rs_member member, uint64_t address)
{
	return (struct value){ .member = member,
			       .type = member.layout->name,
			       .address = address,
			       .end = address + member.layout->size,
			       .limit = whole->limit,
			       .depth = whole->depth + 1,
			       .level = whole->level + 1 };
}

static void put_said(struct lister *lister, const struct value *value, const char *said)
{
	struct rootscan_member row = row_of(value);

	row.value = said;
	rs_listing_put(lister->listing, row);
}

static void put_cut(struct lister *lister, uint32_t depth, uint64_t address, uint64_t count,
		    uint64_t each)
{
	if (count > 0)
		rs_listing_put(lister->listing,
			       (struct rootscan_member){ ROOTSCAN_MEMBER_CUT, depth,
							 .address = address, .size = count * each,
							 .count = count });
}

/* One that was never written may have kept such a word from an earlier call. */
static const char *secret_in(const struct lister *lister, struct rs_range range)
{
	const char *secret = NULL;

	for (uint64_t at = rs_align_down(range.start, RS_WORD); !secret && at < range.end;
	     at += RS_WORD)
		secret = rs_name_of_secret(lister->listing,
					   rs_heap_word(lister->listing->types->heap, at));
	return secret;
}

static bool is_byte(const struct rs_layout_of_type *layout)
{
	return layout && layout->size == 1 && layout->form <= RS_FORM_NUMBER &&
	       layout->encoding != DW_ATE_boolean;
}

static void put_pointer(struct lister *lister, const struct value *value, uint64_t pointer,
			const struct rs_layout_of_type *pointee)
{
	struct rootscan_member row = row_of(value);
	char text[sizeof "0x0123456789abcdef"] = "NULL";

	if (pointer)
		snprintf(text, sizeof text, "0x%" PRIx64, pointer);
	row.value = text;
	rs_listing_put_pointer(lister->listing, row, pointer,
			       !pointee           ? RS_TEXT_MAYBE
			       : is_byte(pointee) ? RS_TEXT_LIKELY
						  : RS_TEXT_NO);
}

static void list_scalar(struct lister *lister, const struct value *value)
{
	struct rs_layout_of_type *layout = value->member.layout;
	uint64_t size = rs_member_size(&value->member);
	uint8_t bytes[RS_WIDEST_NUMBER] = { 0 };
	char text[RS_PHRASE_SIZE];
	uint64_t word;
	const char *secret =
		secret_in(lister, (struct rs_range){ value->address, value->address + size });

	if (secret || rs_listing_read(lister->listing, value->address, bytes, size) < size) {
		put_said(lister, value, secret ? secret : "(not in the image)");
		return;
	}
	memcpy(&word, bytes, sizeof word);
	if (layout->form == RS_FORM_POINTER) {
		put_pointer(lister, value, word, rs_layout_pointee(lister->listing->types, layout));
		return;
	}
	struct rootscan_member row = row_of(value);

	rs_number_format(&value->member, bytes, text);
	row.value = text;
	/* Such as a uintptr_t. */
	if (!layout->inert && size == RS_WORD)
		rs_listing_put_pointer(lister->listing, row, word, RS_TEXT_MAYBE);
	else
		rs_listing_put(lister->listing, row);
}

/* Bytes are text, with nothing but zeroes or an older text after it; or else they are data. */
static void list_bytes(struct lister *lister, const struct value *value, struct rs_range range,
		       struct rootscan_member row)
{
	uint8_t bytes[SHOWN_BYTES];
	size_t size = rs_listing_read(lister->listing, range.start, bytes,
				      rs_min(sizeof bytes, rs_range_size(range)));
	size_t length = rs_text_length(bytes, size);
	bool zeroes = size > 0 && bytes[0] == 0 &&
		      rs_listing_count_equal(lister->listing, range, 1) == rs_range_size(range);
	char text[3 * SHOWN_BYTES + 1] = "";

	if (zeroes || length == size || length + 4 > sizeof bytes ||
	    (length > 1 && bytes[length] == 0)) {
		rs_listing_put_text(lister->listing, row, range, !row.value);
	} else if (rs_range_size(range) <= size || range.start % RS_WORD != 0) {
		const char *secret =
			secret_in(lister, (struct rs_range){ range.start, range.start + size });

		for (size_t i = 0; i < size; i++)
			sprintf(strchr(text, '\0'), "%s%02x", i ? " " : "", bytes[i]);
		row.value = secret ? secret : text;
		rs_listing_put(lister->listing, row);
		put_cut(lister, value->depth, range.start + size, rs_range_size(range) - size, 1);
	} else {
		if (!value->headless)
			rs_listing_put(lister->listing, row);
		rs_list_words(lister->listing, range, value->depth, value->limit);
	}
}

/* NOLINTBEGIN(misc-no-recursion): to DEEPEST */

/* Lists elements while the listing has fewer than `last_row` rows, and gives their number. */
static uint64_t list_elements(struct lister *lister, const struct value *whole,
			      const struct rs_holding *run, uint64_t last_row)
{
	struct rs_listing *listing = lister->listing;
	uint64_t each = run->layout->size;
	uint64_t index = 0;

	while (index < run->count && listing->status == RS_OK &&
	       (listing->rows < last_row || (index == 0 && run->first < FEWEST_ELEMENTS))) {
		const struct rs_range rest = { run->address + index * each,
					       run->address + run->count * each };
		uint64_t equal =
			listing->contents ? rs_listing_count_equal(listing, rest, each) : 1;
		char name[RS_PHRASE_SIZE];
		struct value element =
			part_of(whole, (struct rs_member){ .name = name, .layout = run->layout },
				rest.start);

		snprintf(name, sizeof name, "[%" PRIu64 "]%s", run->first + index,
			 run->step + strlen("[]"));
		element.repeats = equal >= FEWEST_FOLDED ? equal : 0;
		element.limit = rs_max(whole->limit / INNER_SHARE, FEWEST_ELEMENTS);
		list_value(lister, element);
		index += rs_max(element.repeats, 1);
	}
	return index;
}

static uint64_t last_row(const struct lister *lister, const struct value *value)
{
	return lister->listing->rows + rs_min(value->limit, UINT64_MAX - lister->listing->rows);
}

static void list_array(struct lister *lister, const struct value *value,
		       struct rs_layout_of_type *element, uint64_t count)
{
	const uint64_t each = element->size;
	const struct rs_range range = { value->address, value->address + count * each };
	struct rs_holding run = { "[]", element, range.start, count, 0 };
	struct rootscan_member row = row_of(value);

	row.size = rs_range_size(range);
	if (is_byte(element)) {
		list_bytes(lister, value, range, row);
		return;
	}
	const struct phrase length = as_count(count, "element");

	row.value = length.text;
	if (!value->headless)
		rs_listing_put(lister->listing, row);
	uint64_t done = list_elements(lister, value, &run, last_row(lister, value));
	uint64_t focus = (lister->listing->focus - range.start) / each;

	if (rs_range_holds(range, lister->listing->focus) && focus >= done) {
		put_cut(lister, value->depth, range.start + done * each, focus - done, each);
		run = (struct rs_holding){ "[]", element, range.start + focus * each, 1, focus };
		done = focus + list_elements(lister, value, &run, UINT64_MAX);
	}
	put_cut(lister, value->depth, range.start + done * each, count - done, each);
}

static bool is_empty(const struct rs_layout_of_type *layout)
{
	return layout->form == RS_FORM_STRUCT && !layout->kind && layout->size <= 1 &&
	       layout->contents.count == 0 &&
	       (layout->count == 0 ||
		(layout->count == 1 && layout->at->layout->weight < layout->weight &&
		 is_empty(layout->at->layout)));
}

/* A library's wrapper, such as std::atomic, shows as the one value that it has. */
static const struct rs_member *wrapped_in(const struct rs_layout_of_type *layout)
{
	const struct rs_member *only = NULL;

	for (size_t i = 0; layout->form == RS_FORM_STRUCT && i < layout->count; i++) {
		if (is_empty(layout->at[i].layout))
			continue;
		if (only)
			return NULL;
		only = &layout->at[i];
	}
	return only && !only->bit_size &&
			       (only->internal || !only->name[0] ||
				RS_BEGINS(layout->qualified, "std::", "core::"))
		       ? only
		       : NULL;
}

/* Lists what lies at `address` in place of `value`, under its name and type. */
static void list_as(struct lister *lister, struct value value, struct rs_layout_of_type *layout,
		    uint64_t address)
{
	value.member.layout = layout;
	value.address = address;
	value.level++;
	list_value(lister, value);
}

static void list_members(struct lister *lister, const struct value *value)
{
	const struct rs_layout_of_type *layout = value->member.layout;
	const struct rs_member *only = wrapped_in(layout);

	if (only) {
		list_as(lister, *value, only->layout, value->address + only->offset);
		return;
	}
	if (!value->headless || layout->form == RS_FORM_UNION)
		put_said(lister, value, layout->form == RS_FORM_UNION ? "(one of these)" : NULL);
	for (size_t i = 0; i < layout->count; i++) {
		const struct rs_member *member = &layout->at[i];
		struct value part = part_of(value, *member, value->address + member->offset);

		if (is_empty(member->layout))
			continue;
		if (i + 1 == layout->count)
			part.end = rs_max(part.end, value->end);
		if (!member->name[0] && member->layout->form == RS_FORM_STRUCT &&
		    layout->form == RS_FORM_STRUCT && !member->layout->kind) {
			part.headless = true;
			part.depth--;
		}
		list_value(lister, part);
	}
	if (layout->count == 0 && !is_empty(layout))
		rs_list_words(lister->listing,
			      (struct rs_range){ value->address, value->address + layout->size },
			      value->depth, value->limit);
}

static void list_container(struct lister *lister, const struct value *value,
			   const struct rs_holdings *held)
{
	const struct rs_holding *first = held->count == 1 ? held->at : NULL;
	const struct rs_layout_of_type *storage = value->member.layout->held[0];
	const struct phrase length = as_count(held->elements, is_byte(first     ? first->layout
								      : storage ? storage->element
										: NULL)
								      ? "byte"
								      : "element");
	struct rootscan_member row = row_of(value);
	uint64_t shown = 0;

	row.value = length.text;
	if (first && is_byte(first->layout) && first->count == held->elements) {
		list_bytes(lister, value,
			   (struct rs_range){ first->address, first->address + first->count }, row);
		return;
	}
	rs_listing_put(lister->listing, row);
	uint64_t last = last_row(lister, value);

	for (size_t i = 0; i < held->count; i++) {
		const struct rs_holding *run = &held->at[i];
		/* The other parts of elements that were shown, such as a key's value. */
		struct rs_holding begun = *run;

		if (!rs_holding_is_elements(run))
			continue;
		begun.count = rs_min(run->count, shown - rs_min(shown, run->first));
		uint64_t done = begun.count ? list_elements(lister, value, &begun, UINT64_MAX)
					    : list_elements(lister, value, run, last);

		shown = done ? rs_max(shown, run->first + done) : shown;
	}
	put_cut(lister, value->depth, 0, held->elements - shown, 0);
}

/* Such as Rust's None. */
static bool is_bare_variant(struct rs_layout_of_type *layout)
{
	return layout->language == DW_LANG_Rust && layout->form == RS_FORM_STRUCT &&
	       !layout->kind && layout->count == 0 && layout->contents.count == 0;
}

static void list_by_kind(struct lister *lister, const struct value *value)
{
	struct rs_layout_of_type *layout = value->member.layout;
	RS_AUTO_FREE struct rs_holdings held = rs_holdings_of(
		lister->listing->types, layout, value->address, value->limit, &lister->entered);
	const struct rs_holding *only = held.count == 1 && held.at->count == 1 ? held.at : NULL;

	if (held.has_elements && !held.broken) {
		list_container(lister, value, &held);
	} else if (held.vacant) {
		put_said(lister, value, "(empty)");
	} else if (held.plain || held.broken || (!held.target && !held.points && held.count == 0)) {
		list_members(lister, value);
	} else if (held.count == 0) {
		put_pointer(lister, value, held.target, layout);
	} else if (only && is_bare_variant(only->layout)) {
		put_said(lister, value, only->layout->name);
	} else if (only && !only->step[0]) {
		struct value inner = *value;

		inner.type = only->layout->name;
		list_as(lister, inner, only->layout, only->address);
	} else {
		if (!value->headless)
			put_said(lister, value, NULL);
		for (const struct rs_holding *part = held.at; part < rs_array_end(&held); part++)
			list_value(lister,
				   part_of(value,
					   (struct rs_member){ .name = part->step +
								       (part->step[0] == '.'),
							       .layout = part->layout },
					   part->address));
	}
}

static void list_value(struct lister *lister, struct value value)
{
	struct rs_layout_of_type *layout = value.member.layout;
	const struct rs_range range = { value.address, value.address + layout->size };

	if (lister->listing->status != RS_OK)
		return;
	if (value.level >= DEEPEST) {
		put_said(lister, &value, "(nested too deeply)");
	} else if (layout->kind) {
		list_by_kind(lister, &value);
	} else if (layout->form == RS_FORM_STRUCT || layout->form == RS_FORM_UNION) {
		list_members(lister, &value);
	} else if (layout->form == RS_FORM_ARRAY) {
		list_array(lister, &value, layout->element,
			   layout->length ? layout->length
					  : (value.end - value.address) / layout->element->size);
	} else if (layout->form != RS_FORM_OPAQUE && layout->size > 0 &&
		   layout->size <= RS_WIDEST_NUMBER) {
		list_scalar(lister, &value);
	} else {
		if (!value.headless)
			put_said(lister, &value, NULL);
		rs_list_words(lister->listing, range, value.depth, value.limit);
	}
}
/* NOLINTEND(misc-no-recursion) */

static bool is_open_ended(const struct rs_layout_of_type *layout)
{
	for (int level = 0; level < DEEPEST && layout->form == RS_FORM_STRUCT && layout->count;
	     level++)
		layout = layout->at[layout->count - 1].layout;
	return layout->form == RS_FORM_ARRAY && layout->length == 0;
}

void rs_list_values(struct rs_listing *listing, const struct rs_object *object)
{
	struct rs_layout_of_type *layout = object->layout;
	struct lister lister = { .listing = listing };
	const struct value whole = { .member = { .name = "", .layout = layout },
				     .type = object->type,
				     .address = object->range.start,
				     .end = object->range.end,
				     .limit = listing->limit,
				     .headless = true };
	struct rs_range tail = { rs_align_up(whole.address + layout->size, RS_WORD), whole.end };

	if (object->array)
		list_array(&lister, &whole, layout, rs_range_size(object->range) / layout->size);
	else
		list_value(&lister, whole);
	/* A header has its data behind it, and a base class the members of its heir. */
	if (!object->array && !is_open_ended(layout) &&
	    (rs_range_size(tail) >= LONGEST_SLACK || rs_range_holds(tail, listing->focus)))
		rs_list_words(listing, tail, 0, listing->limit);
	rs_entered_free(&lister.entered);
}
