/* The links of glibc's bins, which stay in a block until the program writes over them. They are
 * addresses of chunks, and a chunk begins in the last word of the block before it. */
#pragma once

#include "libheap/heap.h"

/* Whether a pointer into a block's middle could be such a link. */
static inline bool rs_may_be_leftover(const struct rs_blocks *blocks, uint64_t word)
{
	return word % (2 * RS_WORD) == 0 && rs_blocks_find(blocks, word + RS_WORD) == 0;
}

/* Whether the one at `slot` surely is. */
bool rs_is_leftover(const struct rs_heap *heap, uint64_t slot);
