#include "libheap/contents/rows.h"

#include <inttypes.h>
#include <stdio.h>

#include "libheap/graph/edges.h"

enum {
	TEXT_PER_ROW = 8, /* bytes of text, for each row that the limit allows */
	LONGEST_TEXT = 1 << 19,
	SHORTEST_TEXT = 3,
	CHUNK = 4096
};

size_t rs_listing_read(const struct rs_listing *listing, uint64_t address, void *into, size_t size)
{
	return rs_modules_read(listing->types->heap->subject->modules, address, into,
			       rs_min(size, UINT64_MAX - address));
}

void rs_listing_put(struct rs_listing *listing, struct rootscan_member row)
{
	row.outside = !rs_range_holds(listing->object, row.address);
	row.offset = row.outside ? 0 : row.address - listing->object.start;
	if (!listing->contents) {
		row.value = row.text = NULL;
		row.text_cut = false;
	}
	listing->rows++;
	if (listing->status == RS_OK)
		listing->status = listing->put(listing->context, &row);
}

size_t rs_listing_text_size(const struct rs_listing *listing)
{
	return rs_min(listing->limit, LONGEST_TEXT / TEXT_PER_ROW) * TEXT_PER_ROW;
}

void rs_listing_put_text(struct rs_listing *listing, struct rootscan_member row,
			 struct rs_range range, bool ends_at_zero)
{
	static char text[LONGEST_TEXT + 2];
	uint64_t size = rs_range_size(range);
	size_t most = rs_min(size, rs_listing_text_size(listing));
	size_t got = 0;

	/* In pieces, since most text is far shorter than it may be. */
	for (size_t piece = CHUNK; piece == CHUNK && got < most; got += piece) {
		piece = rs_listing_read(listing, range.start + got, text + got,
					rs_min(CHUNK, most - got));
		if (memchr(text + got, 0, piece))
			most = 0;
	}
	size_t length = strnlen(text, got);
	char next = 1;

	text[length] = '\0';
	rs_listing_read(listing, range.start + length, &next, 1);
	row.text = text;
	row.text_cut = length < size && (next != 0 || !ends_at_zero);
	if (length == 0 && !row.text_cut && !row.value)
		row.value = "\"\"";
	rs_listing_put(listing, row);
}

static bool looks_like_text(const struct rs_listing *listing, struct rs_range range,
			    size_t shortest)
{
	uint8_t bytes[RS_PREVIEW_SIZE];
	size_t size = rs_listing_read(listing, range.start, bytes,
				      rs_min(sizeof bytes, rs_range_size(range)));
	size_t length = rs_text_length(bytes, size);
	uint64_t word = 0;

	memcpy(&word, bytes, rs_min(size, sizeof word));
	return size > 0 && length >= shortest &&
	       (length + 4 > sizeof bytes || length == size || bytes[length] == 0) &&
	       rs_kind_of_word(listing->types->heap, word) == '.';
}

void rs_listing_put_pointer(struct rs_listing *listing, struct rootscan_member row,
			    uint64_t pointer, enum rs_text_odds odds)
{
	const struct rs_heap *heap = listing->types->heap;
	uint64_t block = rs_blocks_find(&heap->blocks, pointer);
	const struct rs_range rest = { pointer, block ? rs_blocks_range(&heap->blocks, block).end
						      : UINT64_MAX };
	char phrase[RS_PHRASE_SIZE];

	if (!rs_describe_address(listing->types, pointer, phrase)) {
		rs_listing_put(listing, row);
		return;
	}
	row.target = pointer;
	row.target_name = phrase;
	if (odds != RS_TEXT_NO &&
	    looks_like_text(listing, rest, odds == RS_TEXT_LIKELY ? 1 : SHORTEST_TEXT))
		rs_listing_put_text(listing, row, rest, true);
	else
		rs_listing_put(listing, row);
}

/* A range equals itself one item further on for as long as its items are equal. */
uint64_t rs_listing_count_equal(const struct rs_listing *listing, struct rs_range range,
				uint64_t size)
{
	const struct rs_memory *memory = &listing->types->heap->subject->image->memory;
	uint64_t at = range.start;

	while (range.end - at > size) {
		uint8_t these[CHUNK], next[CHUNK];
		struct rs_range rest = { at, range.end };
		struct rs_extent run;

		/* Untouched pages may be far more than the image holds. */
		rs_memory_next(memory, &rest, &run);
		if (run.content == RS_ZERO && rs_range_size(run.range) > size) {
			at = run.range.end - size;
			continue;
		}
		size_t wanted =
			rs_min(rs_min(CHUNK, at - range.start + size), range.end - at - size);
		size_t got = rs_listing_read(listing, at + size, next,
					     rs_listing_read(listing, at, these, wanted));
		size_t same = 0;

		if (memcmp(these, next, got) == 0)
			same = got;
		while (same < got && these[same] == next[same])
			same++;
		at += same;
		if (same < wanted)
			break;
	}
	return 1 + (at - range.start) / rs_max(size, 1);
}

static void describe_within(char phrase[RS_PHRASE_SIZE], const char *name, uint64_t offset,
			    const char *more, const char *most)
{
	char distance[sizeof "+0x" + 16] = "";

	if (offset)
		snprintf(distance, sizeof distance, "+0x%" PRIx64, offset);
	int length = snprintf(phrase, RS_PHRASE_SIZE, "%s%s%s%s", name, distance, more, most);

	if (length >= RS_PHRASE_SIZE)
		memcpy(phrase + RS_PHRASE_SIZE - sizeof "...", "...", sizeof "...");
}

bool rs_describe_address(struct rs_types *types, uint64_t address, char phrase[RS_PHRASE_SIZE])
{
	const struct rs_heap *heap = types->heap;
	const struct rs_mapping *mapping =
		rs_mappings_find(&heap->subject->image->mappings, address);
	const struct rs_module *module = rs_modules_find(heap->subject->modules, address);
	const struct rs_source *source = rs_sources_at(types->sources, address);
	uint64_t block = rs_blocks_find(&heap->blocks, address);
	struct rs_symbol symbol;

	if (block && rs_names_block(heap, address, block))
		address = block;
	if (block)
		describe_within(phrase, rs_type_of_block(types, block)->name, address - block, "",
				address == block ? "" : " (inside that block)");
	else if (module && rs_modules_symbol(heap->subject->modules, address, &symbol))
		describe_within(phrase, symbol.name, address - symbol.start, " in ", module->name);
	else if (module)
		describe_within(phrase, module->name, address - module->bias, "", "");
	else if (source && source->tid)
		snprintf(phrase, RS_PHRASE_SIZE, "%s of thread %d",
			 source->kind == RS_SOURCE_STACK ? "stack" : "local storage", source->tid);
	else if (rs_ranges_hold(&heap->metadata, address))
		describe_within(phrase, "the allocator's own data", 0, "", "");
	else if (rs_ranges_hold(&heap->claimed, address))
		describe_within(phrase, "heap memory that is not in use", 0, "", "");
	else if (mapping && mapping->name[0])
		describe_within(phrase, "mapping ", 0, mapping->name, "");
	else if (mapping)
		describe_within(phrase, "anonymous memory", 0, "", "");
	else
		return false;
	return true;
}
