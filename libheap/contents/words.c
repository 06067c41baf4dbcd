/* Memory of no known type, as words and text. */
#include <inttypes.h>
#include <stdio.h>

#include "libheap/contents/rows.h"

enum {
	SHORTEST_TEXT = 8,       /* anywhere; chance makes shorter ones */
	SHORTEST_WHOLE_TEXT = 5, /* from the start of a word to a zero */
	SHORTEST_HINT = 3,
	FEWEST_FOLDED = 3,
	ROWS_BEFORE_FOCUS = 4,
	SMALL_NUMBER = 1 << 30
};

static uint64_t word_at(const struct rs_listing *listing, uint64_t address, uint64_t size)
{
	uint64_t word = 0;

	rs_listing_read(listing, address, &word, size);
	return word;
}

static bool is_mapped(const struct rs_listing *listing, uint64_t word)
{
	return rs_mappings_find(&listing->types->heap->subject->image->mappings, word) != NULL;
}

const char *rs_name_of_secret(const struct rs_listing *listing, uint64_t word)
{
	const struct rs_heap *heap = listing->types->heap;
	const struct rs_threads *threads = &heap->subject->image->threads;
	uint64_t tcb = threads->count ? rs_thread_pointer(&threads->at->context) : 0;

	if (!tcb || word >> 32 == 0 || is_mapped(listing, word))
		return NULL;
	if (word == rs_heap_word(heap, tcb + RS_CANARY_AT))
		return "(the stack protector's value)";
	return word == rs_heap_word(heap, tcb + RS_POINTER_GUARD_AT) ? "(the pointer guard)" : NULL;
}

static uint64_t text_end(const struct rs_listing *listing, struct rs_range range)
{
	uint8_t bytes[256];

	for (size_t length = sizeof bytes; length + 4 > sizeof bytes; range.start += length)
		length = rs_text_length(
			bytes, rs_listing_read(listing, range.start, bytes,
					       rs_min(sizeof bytes, rs_range_size(range))));
	return range.start;
}

/* Text that begins in the first word of `rest`, as it does after a short header; or nothing. */
static struct rs_range find_text(const struct rs_listing *listing, struct rs_range rest,
				 uint64_t word)
{
	for (uint64_t skip = 0; skip < RS_WORD; skip++) {
		struct rs_range text = { rest.start + skip, rest.end };

		text.end = text_end(listing, text);
		uint64_t last = rs_align_down(text.end, RS_WORD);

		/* The low bytes of a pointer that follows may be printable. */
		if (last >= text.start && is_mapped(listing, word_at(listing, last, RS_WORD)))
			text.end = last;
		uint64_t length = rs_range_size(text);

		if (length >= SHORTEST_TEXT || (skip == 0 && length >= SHORTEST_WHOLE_TEXT &&
						length < RS_WORD && word >> 8 * length == 0))
			return text;
	}
	return (struct rs_range){ 0 };
}

static void put_word(struct rs_listing *listing, struct rootscan_member row, uint64_t word)
{
	char value[64];
	char hint[RS_WORD + 1] = "";
	size_t length = rs_text_length((const uint8_t *)&word, sizeof word);
	int64_t number = (int64_t)word;

	if (word <= 9)
		snprintf(value, sizeof value, "%" PRIu64, word);
	else if (number > -SMALL_NUMBER && number < SMALL_NUMBER && !is_mapped(listing, word))
		snprintf(value, sizeof value, "0x%" PRIx64 " (%" PRId64 ")", word, number);
	else
		snprintf(value, sizeof value, "0x%" PRIx64, word);
	if (length >= SHORTEST_HINT && length < RS_WORD && word >> 8 * length == 0 &&
	    !is_mapped(listing, word))
		row.text = memcpy(hint, &word, length);
	row.value = value;
	rs_listing_put_pointer(listing, row, word, RS_TEXT_MAYBE);
}

/* Where contents are withheld, so is which of them are equal. */
static uint64_t count_hidden(const struct rs_listing *listing, struct rs_range rest)
{
	const struct rs_memory *memory = &listing->types->heap->subject->image->memory;
	const struct rs_range whole = rest;

	for (struct rs_extent run; rs_memory_next(memory, &rest, &run);)
		for (uint64_t at = run.range.start; run.content == RS_PRESENT && at < run.range.end;
		     at += RS_WORD)
			if (is_mapped(listing, word_at(listing, at, RS_WORD)))
				return rs_max((at - whole.start) / RS_WORD, 1);
	return rs_max(rs_range_size(whole) / RS_WORD, 1);
}

/* Puts what begins `rest`, and gives its end. */
static uint64_t put_next(struct rs_listing *listing, struct rs_range rest, uint32_t depth)
{
	struct rootscan_member row = { ROOTSCAN_MEMBER_WORD, depth, .address = rest.start,
				       .size = rs_min(RS_WORD, rs_range_size(rest)) };
	uint64_t word = 0;

	if (rs_listing_read(listing, rest.start, &word, row.size) < row.size) {
		struct rs_extent run;

		rs_memory_next(&listing->types->heap->subject->image->memory, &rest, &run);
		row.size = rs_max(rs_range_size(run.range), row.size);
		row.name = "(not in the image)";
		rs_listing_put(listing, row);
		return row.address + row.size;
	}
	if ((row.value = rs_name_of_secret(listing, word))) {
		rs_listing_put(listing, row);
		return row.address + row.size;
	}
	bool points = is_mapped(listing, word);
	struct rs_range text = points || !listing->contents ? (struct rs_range){ 0 }
							    : find_text(listing, rest, word);

	if (text.start != rest.start) {
		uint64_t count = points || listing->contents
					 ? rs_listing_count_equal(listing, rest, row.size)
					 : count_hidden(listing, rest);

		if (!text.start && count >= (listing->contents ? FEWEST_FOLDED : 2)) {
			row.count = count;
			row.size *= count;
		}
		put_word(listing, row, word);
		if (!text.start)
			return row.address + row.size;
	}
	rs_listing_put_text(listing,
			    (struct rootscan_member){ ROOTSCAN_MEMBER_TEXT, depth,
						      .address = text.start,
						      .size = rs_range_size(text) },
			    text, false);
	/* The word in which it ends is shown too if it holds more. */
	uint64_t last = rs_align_down(text.end, RS_WORD);

	return text.end > last && last > rest.start &&
			       word_at(listing, text.end, last + RS_WORD - text.end) != 0
		       ? last
		       : rs_align_up(text.end, RS_WORD);
}

static void put_cut(struct rs_listing *listing, struct rs_range range, uint32_t depth)
{
	if (range.start < range.end)
		rs_listing_put(listing, (struct rootscan_member){ ROOTSCAN_MEMBER_CUT, depth,
								  .address = range.start,
								  .size = rs_range_size(range) });
}

void rs_list_words(struct rs_listing *listing, struct rs_range range, uint32_t depth,
		   uint64_t limit)
{
	uint64_t before = rs_range_holds(range, listing->focus)
				  ? (listing->focus - range.start) / RS_WORD
				  : 0;

	if (before >= limit) {
		uint64_t skip = before - rs_min(ROWS_BEFORE_FOCUS, limit / 2);

		put_cut(listing, (struct rs_range){ range.start, range.start + skip * RS_WORD },
			depth);
		range.start += skip * RS_WORD;
	}
	for (uint64_t rows = 0; rows < limit && range.start < range.end && listing->status == RS_OK;
	     rows++)
		range.start = put_next(listing, range, depth);
	put_cut(listing, range, depth);
}
