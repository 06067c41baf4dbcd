/* From the start of a block to its rank, in a sixth of the memory that the cells take. The pointers
 * of a large heap lead everywhere, and what a lookup costs is whether it misses the TLB. */
#pragma once

#include "libheap/blocks.h"

/* An entry has a bit for each of so many places at which a block may start, and above them the
 * number of the tile's blocks before. */
enum {
	RS_RANKS_STEP = 16,
	RS_RANKS_PLACES = 47
};

struct rs_ranks {
	uint64_t **of_tile; /* by index; those without a cell at each place share an empty one */
	uint64_t *entries;
};

/* In bytes. */
uint64_t rs_ranks_footprint(const struct rs_blocks *blocks);

/* False if memory ran out. Free them then too. */
bool rs_ranks_open(struct rs_ranks *ranks, const struct rs_blocks *blocks, size_t jobs);
void rs_ranks_free(struct rs_ranks *ranks);

static inline const uint64_t *rs_ranks_entry(const struct rs_ranks *ranks,
					     const struct rs_tile *tile, uint64_t address)
{
	return &ranks->of_tile[tile->index]
			      [(uint32_t)(address % RS_TILE / RS_RANKS_STEP) / RS_RANKS_PLACES];
}

/* The rank of the block that starts at `address`; or RS_NO_RANK, and then the cells must say. */
static inline uint32_t rs_ranks_find(uint64_t entry, const struct rs_tile *tile, uint64_t address)
{
	uint32_t place = (uint32_t)(address % RS_TILE / RS_RANKS_STEP) % RS_RANKS_PLACES;
	uint64_t bit = UINT64_C(1) << place;

	if (!(entry & bit) || address % RS_RANKS_STEP != 0)
		return RS_NO_RANK;
	return tile->first_rank + (uint32_t)(entry >> RS_RANKS_PLACES) +
	       (uint32_t)__builtin_popcountll(entry & (bit - 1));
}
