/* The pointers in one block, or in any range of memory, that lead to blocks. */
#pragma once

#include "libheap/survey.h"

struct rs_reference_walk {
	const struct rs_blocks *blocks;
	struct rs_word_walk words; /* its `address` and `word` are the slot and the pointer */
	uint64_t target;           /* the start of the block that it leads to */
};

static inline struct rs_reference_walk rs_references_in(const struct rs_heap *heap,
							struct rs_range range)
{
	struct rs_reference_walk walk = { &heap->blocks, rs_word_walk_over(heap, range), 0 };

	/* A small range needs no search for its pages. */
	if (rs_range_size(range) <= RS_PAGE && range.end <= rs_tile_end(range.start)) {
		const uint8_t *bytes = rs_mirror_at(heap->mirror, walk.words.rest.start);

		walk.words.run =
			(struct rs_extent){ walk.words.rest, bytes ? RS_PRESENT : RS_ZERO, bytes };
		walk.words.rest.end = 0;
	}
	return walk;
}

static inline struct rs_reference_walk rs_references_of(const struct rs_heap *heap, uint64_t start)
{
	return rs_references_in(
		heap, (struct rs_range){ start, start + rs_blocks_size(&heap->blocks, start) });
}

static inline bool rs_reference_next(struct rs_reference_walk *walk)
{
	while (rs_word_walk_next(&walk->words))
		if ((walk->target = rs_blocks_find(walk->blocks, walk->words.word)) != 0)
			return true;
	return false;
}
