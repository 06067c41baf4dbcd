/* The pointers in one block, or in any range of memory, that lead to blocks. */
#pragma once

#include "libheap/graph/leftovers.h"
#include "libheap/words.h"

/* The index of the first whose slot is `address` or above. */
static inline size_t rs_disguises_from(const struct rs_disguises *disguises, uint64_t address)
{
	size_t low = 0;

	for (size_t high = disguises->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (disguises->at[middle].slot < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct rs_reference_walk {
	const struct rs_heap *heap;
	uint64_t slot;
	uint64_t word;   /* as it is stored */
	uint64_t target; /* the start of the block that it leads to */

	struct rs_word_walk words;
	uint64_t plain_target; /* of the word at hand, while it waits for its turn; or 0 */
	size_t disguised;      /* the next of the heap's */
	uint64_t end;
};

static inline struct rs_reference_walk rs_references_in(const struct rs_heap *heap,
							struct rs_range range)
{
	struct rs_reference_walk walk = { .heap = heap,
					  .words = rs_word_walk_over(heap, range),
					  .disguised = rs_disguises_from(&heap->disguised,
									 rs_max(range.start, 1)),
					  .end = range.end };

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

/* In the order of their slots. */
static inline bool rs_reference_next(struct rs_reference_walk *walk)
{
	const struct rs_disguises *disguises = &walk->heap->disguised;

	while (walk->plain_target == 0 && rs_word_walk_next(&walk->words)) {
		uint64_t target = rs_blocks_find(&walk->heap->blocks, walk->words.word);

		if (target != 0 && (target == walk->words.word ||
				    !rs_is_leftover(walk->heap, walk->words.address)))
			walk->plain_target = target;
	}
	if (walk->disguised < disguises->count &&
	    disguises->at[walk->disguised].slot <
		    (walk->plain_target ? walk->words.address : walk->end)) {
		const struct rs_disguised *next = &disguises->at[walk->disguised++];

		walk->slot = next->slot;
		walk->word = next->word;
		walk->target = next->target;
		return true;
	}
	walk->slot = walk->words.address;
	walk->word = walk->words.word;
	walk->target = walk->plain_target;
	walk->plain_target = 0;
	return walk->target != 0;
}
