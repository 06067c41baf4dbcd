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

	if (look->shape[0] != '.' || strpbrk(look->shape, "pm") ||
	    look->preview_size < LONGEST_HEADER + SHORTEST_HEADED_TEXT)
		return false;
	const uint8_t *text = look->preview + LONGEST_HEADER;

	return !memchr(text, 0, SHORTEST_HEADED_TEXT) &&
	       is_text(text, look->preview_size - LONGEST_HEADER);
}

char rs_kind_of_word(const struct rs_heap *heap, uint64_t word)
{
	if (word < RS_PAGE || word >> ADDRESS_BITS != 0)
		return '.';
	if (rs_ranges_hold(&heap->claimed, word))
		return 'p';
	return rs_modules_find(heap->subject->modules, word) ? 'm' : '.';
}

void rs_block_look(const struct rs_heap *heap, uint64_t start, uint64_t size, struct rs_look *look)
{
	size_t words = rs_min(size / RS_WORD, RS_SHAPE_WORDS);
	uint64_t any = 0;

	memset(look->shape, 0, sizeof look->shape);
	look->preview_size = words * RS_WORD;
	for (size_t i = 0; i < words; i++) {
		uint64_t word = rs_heap_word(heap, start + i * RS_WORD);

		memcpy(look->preview + i * RS_WORD, &word, RS_WORD);
		look->shape[i] = rs_kind_of_word(heap, word);
		any |= word;
	}
	if (any == 0)
		strncpy(look->shape, "zeros", sizeof look->shape);
	else if (look->shape[0] == '.' && is_text(look->preview, look->preview_size))
		strncpy(look->shape, "text", sizeof look->shape);
}
