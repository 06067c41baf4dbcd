/* Zeroed memory in large pieces, which costs nothing until it is written and is freed all at once.
 * A zeroed pool is empty. */
#pragma once

#include "base/range.h"

#define RS_POOL_PIECE (2 * RS_MIB) /* a huge page, and the largest piece */

struct rs_pool {
	bool huge; /* set before use: back it with huge pages */
	struct rs_ranges reserved;
	uint8_t *next;
	size_t left;
};

/* `size` is a power of two, the same for all of a pool, and also the alignment. Pieces mostly
 * follow one another. NULL if memory ran out. */
void *rs_pool_take(struct rs_pool *pool, size_t size);
void rs_pool_free(struct rs_pool *pool);
