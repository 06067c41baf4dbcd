#include "libheap/types/shape.h"

enum {
	SHORTEST_TEXT = 3,
	SHORTEST_HEADED_TEXT = 16,
	LONGEST_HEADER = 17,
	ADDRESS_BITS = 56 /* of user space, with five levels of page tables */
};

size_t rs_text_length(const uint8_t *bytes, size_t size)
{
	size_t whole = 0;

	for (size_t at = 0, owed = 0; at < size && bytes[at] != 0; at++) {
		uint8_t byte = bytes[at];

		if (owed > 0 ? byte >> 6 != 2
			     : (byte < ' ' && !strchr("\t\n\r", byte)) ||
				       (byte >= 0x7f && byte < 0xc2) || byte > 0xf4)
			break;
		owed = owed > 0 ? owed - 1
				: (size_t)((byte >= 0xc2) + (byte >= 0xe0) + (byte >= 0xf0));
		whole = owed ? whole : at + 1;
	}
	return whole;
}

/* Up to a zero or the end of what we see, which may cut a character. */
static bool is_text(const uint8_t *bytes, size_t size)
{
	size_t length = rs_text_length(bytes, size);

	return length >= SHORTEST_TEXT && (length == size || bytes[length] == 0 ||
					   (size - length < 4 && bytes[length] >= 0xc2));
}

bool rs_look_is_headed_text(const struct rs_look *look)
{
	if (look->preview_size < LONGEST_HEADER + SHORTEST_HEADED_TEXT ||
	    memcmp(look->shape, "....", 4) != 0 || strpbrk(look->shape, "pm"))
		return false;
	const uint8_t *text = look->preview + LONGEST_HEADER;

	return !memchr(text, 0, SHORTEST_HEADED_TEXT) &&
	       is_text(text, look->preview_size - LONGEST_HEADER);
}

static inline bool may_be_address(uint64_t word)
{
	return word - RS_PAGE < (UINT64_C(1) << ADDRESS_BITS) - RS_PAGE;
}

char rs_kind_of_word(const struct rs_heap *heap, uint64_t word)
{
	if (!may_be_address(word))
		return '.';
	if (rs_ranges_hold(&heap->claimed, word))
		return 'p';
	return rs_modules_find(heap->subject->modules, word) ? 'm' : '.';
}

/* Most of the time would go into mispredicted branches, and into letters that are written one by
 * one and then read together. */
static inline void look_at(const struct rs_heap *heap, const void *bytes, uint64_t size,
			   struct rs_range *claimed, struct rs_look *look)
{
	size_t words = rs_min(size / RS_WORD, RS_SHAPE_WORDS);
	uint64_t letters = words ? UINT64_MAX / UINT8_MAX * '.' >> (RS_SHAPE_WORDS - words) * 8 : 0;
	uint64_t doubtful = 0;
	uint64_t any = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < RS_SHAPE_WORDS; i++) {
		uint64_t word = ((const uint64_t *)bytes)[i] & -(uint64_t)(i < words);
		uint64_t known = word - claimed->start < claimed->end - claimed->start;

		memcpy(look->preview + i * RS_WORD, &word, RS_WORD);
		letters += known * ('p' - '.') << i * 8;
		doubtful |= (may_be_address(word) & ~known) << i;
		any |= word;
	}
	for (; doubtful != 0; doubtful &= doubtful - 1) {
		int i = __builtin_ctzll(doubtful);
		uint64_t word = ((const uint64_t *)bytes)[i];
		size_t index = rs_array_search(&heap->claimed, word);

		if (index < heap->claimed.count && heap->claimed.at[index].start <= word) {
			*claimed = rs_range_overlap(
				heap->claimed.at[index],
				(struct rs_range){ RS_PAGE, UINT64_C(1) << ADDRESS_BITS });
			letters += (uint64_t)('p' - '.') << i * 8;
		} else if (rs_modules_find(heap->subject->modules, word)) {
			letters += (uint64_t)('m' - '.') << i * 8;
		}
	}
	memcpy(look->shape, &letters, sizeof letters);
	look->shape[RS_SHAPE_WORDS] = '\0';
	look->preview_size = words * RS_WORD;
	if (any == 0)
		strncpy(look->shape, "zeros", sizeof look->shape);
	else if (look->shape[0] == '.' && is_text(look->preview, look->preview_size))
		strncpy(look->shape, "text", sizeof look->shape);
}

void rs_block_look(const struct rs_heap *heap, uint64_t start, uint64_t size, struct rs_look *look)
{
	uint64_t words[RS_SHAPE_WORDS] = { 0 };

	for (size_t i = 0; i < rs_min(size / RS_WORD, RS_SHAPE_WORDS); i++)
		words[i] = rs_heap_word(heap, start + i * RS_WORD);
	look_at(heap, words, size, &(struct rs_range){ 0 }, look);
}

void rs_look_on(struct rs_onlooker *onlooker, uint64_t start, uint64_t size, struct rs_look *look)
{
	const struct rs_heap *heap = onlooker->heap;
	struct rs_extent *run = &onlooker->run;

	/* A window is worth its read only if more blocks begin in it. */
	if (!rs_range_holds(run->range, start) && size < RS_PAGE)
		rs_memory_next_bytes(&heap->subject->image->memory,
				     &(struct rs_range){ start, rs_tile_end(start) }, run,
				     &onlooker->window);
	if (run->content == RS_PRESENT && start >= run->range.start &&
	    start + RS_PREVIEW_SIZE <= run->range.end) {
		const uint8_t *bytes = run->bytes + (start - run->range.start);

		rs_prefetch((const void *)((uintptr_t)bytes + RS_PAGE / 2));
		look_at(heap, bytes, size, &onlooker->claimed, look);
	} else {
		rs_block_look(heap, start, size, look);
	}
}
