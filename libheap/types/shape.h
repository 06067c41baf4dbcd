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

/* How many of the first bytes are whole characters of printable ASCII or UTF-8. */
size_t rs_text_length(const uint8_t *bytes, size_t size);

/* Its letter in a shape. */
char rs_kind_of_word(const struct rs_heap *heap, uint64_t word);

/* Whether text follows a few bytes, such as its length. */
bool rs_look_is_headed_text(const struct rs_look *look);

void rs_block_look(const struct rs_heap *heap, uint64_t start, uint64_t size, struct rs_look *look);
