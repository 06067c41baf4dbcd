/* The one rule for an edge. Marking, the stored graph and the walk below have a loop each, and all
 * decide here. The edges of a block or a range of roots are its plain words, unless rs_is_opaque()
 * or rs_is_muted(), as far as rs_edge_of() counts them; and the heap's disguised pointers whose
 * slots lie in it. */
#pragma once

#include "libheap/graph/leftovers.h"
#include "libheap/words.h"

/* For a loop that does not know where a word lay. A word that only its slot could tell from a
 * leftover link is then no edge, and waits for the search for disguises. */
#define RS_ANY_SLOT UINT64_MAX

enum rs_edge {
	RS_EDGE_NONE,
	RS_EDGE_INTERIOR, /* makes its block only possible */
	RS_EDGE_START,
};

/* Passes every word that can be a plain edge. */
static inline struct rs_sieve rs_edge_sieve(const struct rs_heap *heap)
{
	struct rs_range span = rs_blocks_span(&heap->blocks);

	return (struct rs_sieve){ .any_tag = 1, .low = span.start, .span = rs_range_size(span) };
}

/* Whether the words of the block that holds `slot`, in `tile`, say nothing of what it keeps. */
static inline bool rs_is_opaque(const struct rs_heap *heap, const struct rs_tile *tile,
				uint64_t slot)
{
	return tile->any_opaque && rs_ranges_hold(&heap->opaque, slot);
}

/* Whether a runtime has said that the word which holds `slot` is no reference. */
static inline bool rs_is_muted(const struct rs_heap *heap, uint64_t slot)
{
	const struct rs_tile *tile =
		heap->blocks.any_overlay ? rs_blocks_tile(&heap->blocks, slot) : NULL;

	return tile && rs_tile_is_muted(tile, slot);
}

/* Whether `word`, which points into the block at `start`, names that block or its object. */
static inline bool rs_names_block(const struct rs_heap *heap, uint64_t word, uint64_t start)
{
	const struct rs_tile *tile = rs_blocks_tile(&heap->blocks, word);

	return word == start || (tile && rs_tile_has_origin(tile, word));
}

/* Whether `word` is its block's start rounded up to a power of two, where that may be padding. */
static inline bool rs_follows_padding(const struct rs_heap *heap, uint64_t word)
{
	uint64_t start = heap->padded.count > 0 ? rs_blocks_find(&heap->blocks, word) : 0;

	return start != 0 && word - start < (word & -word) && rs_ranges_hold(&heap->padded, start);
}

/* `word` points into a block, in `tile`. */
static inline enum rs_edge rs_edge_of(const struct rs_heap *heap, const struct rs_tile *tile,
				      uint64_t word, uint64_t slot)
{
	if (rs_tile_has_start(tile, word) || rs_tile_has_origin(tile, word) ||
	    rs_follows_padding(heap, word))
		return RS_EDGE_START;
	return rs_may_be_leftover(&heap->blocks, word) &&
			       (slot == RS_ANY_SLOT || rs_is_leftover(heap, slot))
		       ? RS_EDGE_NONE
		       : RS_EDGE_INTERIOR;
}

static inline bool rs_slot_precedes(const void *item, uint64_t address)
{
	return ((const struct rs_disguised *)item)->slot < address;
}

/* The index of the first whose slot is `address` or above. */
static inline size_t rs_disguises_from(const struct rs_disguises *disguises, uint64_t address)
{
	return rs_array_bisect(disguises, rs_slot_precedes, address);
}

/* Goes through the edges of a block or a range: `while (rs_reference_next(&walk))`. */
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
		uint64_t first = walk.words.rest.start;

		walk.words.run = (struct rs_extent){ walk.words.rest,
						     rs_mirror_has(heap->mirror, first) ? RS_PRESENT
											: RS_ZERO,
						     rs_mirror_at(heap->mirror, first) };
		walk.words.rest.end = 0;
	}
	return walk;
}

static inline struct rs_reference_walk rs_references_of(const struct rs_heap *heap, uint64_t start)
{
	uint64_t size = rs_blocks_size(&heap->blocks, start);

	if (size != 0 && rs_is_opaque(heap, rs_blocks_tile(&heap->blocks, start), start))
		size = 0;
	return rs_references_in(heap, (struct rs_range){ start, start + size });
}

/* In the order of their slots. */
static inline bool rs_reference_next(struct rs_reference_walk *walk)
{
	const struct rs_disguises *disguises = &walk->heap->disguised;

	while (walk->plain_target == 0 && rs_word_walk_next(&walk->words)) {
		const struct rs_blocks *blocks = &walk->heap->blocks;
		uint64_t word = walk->words.word;
		uint64_t target = rs_is_muted(walk->heap, walk->words.address)
					  ? 0
					  : rs_blocks_find(blocks, word);

		if (target != 0 && rs_edge_of(walk->heap, rs_blocks_tile(blocks, word), word,
					      walk->words.address) != RS_EDGE_NONE)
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
