#include "libheap/graph/leftovers.h"

#define PAIR (2 * RS_WORD)

/* A bin is the head of its list, in an arena. No program has its address. */
static bool names_a_bin(const struct rs_heap *heap, uint64_t pair)
{
	return rs_ranges_hold(&heap->metadata, rs_heap_word(heap, pair)) ||
	       rs_ranges_hold(&heap->metadata, rs_heap_word(heap, pair + RS_WORD));
}

/* The word alone does not tell: an object whose size is a multiple of 16 ends at that address. But
 * links come in pairs, and a large chunk has a second pair that links sizes, or itself if alone. */
bool rs_is_leftover(const struct rs_heap *heap, uint64_t slot)
{
	uint64_t pair = rs_align_down(slot, PAIR);
	uint64_t word = rs_heap_word(heap, slot);
	uint64_t partner = rs_heap_word(heap, slot ^ RS_WORD);

	if (!rs_may_be_leftover(&heap->blocks, word) || rs_blocks_find(&heap->blocks, slot) == 0 ||
	    partner % PAIR != 0)
		return false;
	return names_a_bin(heap, pair) || (word == partner && word == pair - 2 * PAIR) ||
	       (names_a_bin(heap, pair - PAIR) && rs_ranges_hold(&heap->claimed, partner) &&
		rs_may_be_leftover(&heap->blocks, partner));
}
