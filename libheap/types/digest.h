/* The words of a streamed heap that matter for carrying types: pointers and zeroes. A walk along
 * pointers comes back to each page many times; with these at hand it reads the store only once. */
#pragma once

#include "libheap/heap.h"

/* Stands for a word that is not zero, and points neither near a block nor into a module. */
#define RS_NO_POINTER UINT64_C(1)

/* A bit for each of 64 words. */
struct rs_digest_cell {
	uint64_t pointers;
	uint64_t zeroes;
	uint32_t first; /* among the tile's pointers */
};

struct rs_digest_tile {
	struct rs_digest_cell cells[RS_TILE_CELLS];
	uint64_t pointers[];
};

/* A zeroed one knows no word. */
struct rs_digest {
	struct rs_digest_tile **tiles; /* by index; NULL for one that it does not know */
	size_t count;
};

/* After so many blocks have been visited, making one is quicker than going on without. */
uint64_t rs_digest_worth(const struct rs_heap *heap);
/* It only saves time, so tiles for which there is no room are left out. */
void rs_digest_make(struct rs_digest *digest, const struct rs_heap *heap, size_t jobs);
void rs_digest_free(struct rs_digest *digest);

/* Gives the aligned word that holds `address`, or RS_NO_POINTER. False if it does not know. */
static inline bool rs_digest_find(const struct rs_digest *digest, const struct rs_heap *heap,
				  uint64_t address, uint64_t *word)
{
	const struct rs_tile *tile = digest->tiles ? rs_blocks_tile(&heap->blocks, address) : NULL;
	const struct rs_digest_tile *known = tile ? digest->tiles[tile->index] : NULL;

	if (!known)
		return false;
	const struct rs_digest_cell *cell = &known->cells[address % RS_TILE / RS_CELL];
	uint64_t bit = rs_cell_bit(address);
	uint32_t index = cell->first + (uint32_t)__builtin_popcountll(cell->pointers & (bit - 1));

	*word = cell->pointers & bit ? known->pointers[index]
		: cell->zeroes & bit ? 0
				     : RS_NO_POINTER;
	return true;
}
