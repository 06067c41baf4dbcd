/* Addresses whose blocks are to be looked up in a table by rank. In a large heap each misses the
 * cache twice, so they wait until there are enough to fetch together. */
#pragma once

#include "libheap/blocks.h"

enum {
	RS_ERRANDS = 128
};

struct rs_errands {
	size_t count;
	uint64_t addresses[RS_ERRANDS];
	uint32_t ranks[RS_ERRANDS]; /* RS_NO_RANK for one that is in no block */
};

/* Gives true when there is no room for another. */
static inline bool rs_errands_add(struct rs_errands *errands, const struct rs_blocks *blocks,
				  uint64_t address)
{
	const struct rs_tile *tile = rs_blocks_tile(blocks, address);

	if (tile)
		rs_tile_prefetch_cell(tile, address);
	errands->addresses[errands->count++] = address;
	return errands->count == RS_ERRANDS;
}

/* Sets the ranks, and begins to fetch the items of `table` that they number. Gives how many there
 * are, and makes room for new ones. */
static inline size_t rs_errands_take(struct rs_errands *errands, const struct rs_blocks *blocks,
				     const void *table, size_t item_size)
{
	size_t count = errands->count;

	for (size_t i = 0; i < count; i++) {
		const struct rs_tile *tile = rs_blocks_tile(blocks, errands->addresses[i]);

		errands->ranks[i] =
			tile ? rs_tile_rank_at(tile, errands->addresses[i]) : RS_NO_RANK;
		if (errands->ranks[i] != RS_NO_RANK)
			rs_prefetch((const char *)table + errands->ranks[i] * item_size);
	}
	errands->count = 0;
	return count;
}
