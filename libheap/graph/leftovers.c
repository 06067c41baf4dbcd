/* The word alone does not tell: an object whose size is a multiple of 16 ends at the address of a
 * chunk. So a word is taken for a link only where its neighbours, or its target's, bear that out.
 */
#include "libheap/graph/leftovers.h"

#define PAIR (2 * RS_WORD)

/* A bin is the head of its list, in an arena. No program has its address. */
static bool names_a_bin(const struct rs_heap *heap, uint64_t pair)
{
	return rs_ranges_hold(&heap->metadata, rs_heap_word(heap, pair)) ||
	       rs_ranges_hold(&heap->metadata, rs_heap_word(heap, pair + RS_WORD));
}

static bool is_like_a_link(const struct rs_heap *heap, uint64_t slot)
{
	uint64_t word = rs_heap_word(heap, slot);

	return rs_may_be_leftover(&heap->blocks, word) && rs_ranges_hold(&heap->claimed, word);
}

/* Whether the size of a free chunk, since merged with another, remains before `pair`. */
static bool follows_old_size(const struct rs_heap *heap, uint64_t block, uint64_t pair)
{
	uint64_t size = rs_heap_word(heap, pair - RS_WORD);

	return pair > block && size % PAIR == 1 && size > 2 * PAIR &&
	       rs_ranges_hold(&heap->claimed, pair + size - PAIR);
}

/* A free chunk has a pair of links after its header. A large one has a second pair, which links
 * sizes, or names the chunk itself. A program that writes only a part of a block writes its start.
 */
bool rs_is_leftover(const struct rs_heap *heap, uint64_t slot)
{
	uint64_t block = rs_blocks_find(&heap->blocks, slot);
	uint64_t pair = rs_align_down(slot, PAIR);
	uint64_t word = rs_heap_word(heap, slot);

	if (block == 0 || !rs_may_be_leftover(&heap->blocks, word))
		return false;
	bool paired = is_like_a_link(heap, slot ^ RS_WORD);
	bool merged =
		follows_old_size(heap, block, pair) || follows_old_size(heap, block, pair - PAIR);
	/* The chunk that it leads to is in a bin, or came from one as this block did. */
	bool binned = is_like_a_link(heap, word + PAIR + RS_WORD);

	if (paired && (merged || names_a_bin(heap, pair) || names_a_bin(heap, pair - PAIR) ||
		       word == pair - 2 * PAIR))
		return true;
	return binned && (merged || (pair - block <= PAIR && (paired || slot != block)));
}
