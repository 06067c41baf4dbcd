/* What a block looks like, in a form that is the same from run to run. */
#pragma once

#include "libheap/heap.h"

enum {
	RS_SHAPE_WORDS = 8,
	RS_PREVIEW_SIZE = RS_SHAPE_WORDS * 8
};

struct rs_look {
	char shape[RS_SHAPE_WORDS + 1]; /* as struct rootscan_group has it */
	uint8_t preview[RS_PREVIEW_SIZE];
	size_t preview_size;
};

static inline uint64_t rs_look_word(const struct rs_look *look, size_t index)
{
	uint64_t word;

	memcpy(&word, look->preview + index * RS_WORD, sizeof word);
	return word;
}

/* How many of the first bytes are whole characters of printable ASCII or UTF-8. */
size_t rs_text_length(const uint8_t *bytes, size_t size);

/* Its letter in a shape. */
char rs_kind_of_word(const struct rs_heap *heap, uint64_t word);

/* Whether text follows a few bytes, such as its length. */
bool rs_look_is_headed_text(const struct rs_look *look);

void rs_block_look(const struct rs_heap *heap, uint64_t start, uint64_t size, struct rs_look *look);

/* Looks at blocks in the order of their addresses, which is much quicker. Begins as zeroes but for
 * `heap`. */
struct rs_onlooker {
	const struct rs_heap *heap;
	struct rs_range claimed; /* where the last pointer led */
	struct rs_extent run;
	struct rs_window window;
};

void rs_look_on(struct rs_onlooker *onlooker, uint64_t start, uint64_t size, struct rs_look *look);
