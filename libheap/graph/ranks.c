#include "libheap/graph/ranks.h"

#include "base/table.h"

#define TILE_ENTRIES (RS_TILE / RS_RANKS_STEP / RS_RANKS_PLACES + 1)
#define ODD_WORDS UINT64_C(0xaaaaaaaaaaaaaaaa)
#define PLACES_MASK ((UINT64_C(1) << RS_RANKS_PLACES) - 1)

enum {
	CELL_PLACES = RS_CELL / RS_RANKS_STEP
};

/* Closes the gaps between the even bits. The odd ones are zero. */
static uint64_t squeeze(uint64_t bits)
{
	bits = (bits | bits >> 1) & UINT64_C(0x3333333333333333);
	bits = (bits | bits >> 2) & UINT64_C(0x0f0f0f0f0f0f0f0f);
	bits = (bits | bits >> 4) & UINT64_C(0x00ff00ff00ff00ff);
	bits = (bits | bits >> 8) & UINT64_C(0x0000ffff0000ffff);
	return (bits | bits >> 16) & UINT32_MAX;
}

/* A block that starts between two places would not be counted, so the entries end before it. */
static void fill(const struct rs_tile *tile, uint64_t *entries)
{
	uint64_t before = 0;

	for (size_t i = 0; i < RS_TILE_CELLS && !(tile->cells[i].starts & ODD_WORDS); i++) {
		uint64_t starts = squeeze(tile->cells[i].starts);
		uint64_t *entry = &entries[i * CELL_PLACES / RS_RANKS_PLACES];
		size_t shift = i * CELL_PLACES % RS_RANKS_PLACES;

		entry[0] |= starts << shift & PLACES_MASK;
		if (shift + CELL_PLACES > RS_RANKS_PLACES)
			entry[1] = starts >> (RS_RANKS_PLACES - shift);
	}
	for (size_t i = 0; i < TILE_ENTRIES; i++) {
		uint64_t starts = entries[i];

		entries[i] |= before << RS_RANKS_PLACES;
		before += (uint64_t)__builtin_popcountll(starts);
	}
}

static void fill_tile(const void *context, const struct rs_tile *tile)
{
	const struct rs_ranks *ranks = context;

	if (tile->cell_count == RS_TILE_CELLS)
		fill(tile, ranks->of_tile[tile->index]);
}

static size_t count_full(const struct rs_tiles *tiles)
{
	size_t full = 0;

	for (size_t i = 0; i < tiles->count; i++)
		full += tiles->at[i]->cell_count == RS_TILE_CELLS;
	return full;
}

uint64_t rs_ranks_footprint(const struct rs_blocks *blocks)
{
	return count_full(&blocks->tiles) * TILE_ENTRIES * sizeof(uint64_t);
}

bool rs_ranks_open(struct rs_ranks *ranks, const struct rs_blocks *blocks, size_t jobs)
{
	const struct rs_tiles *tiles = &blocks->tiles;
	size_t full = count_full(tiles);

	ranks->of_tile = calloc(tiles->count + 1, sizeof *ranks->of_tile);
	ranks->entries = rs_table_allocate((full + 1) * TILE_ENTRIES, sizeof *ranks->entries);
	if (!ranks->of_tile || !ranks->entries)
		return false;
	for (size_t i = 0; i < tiles->count; i++)
		ranks->of_tile[i] =
			ranks->entries +
			(tiles->at[i]->cell_count == RS_TILE_CELLS ? full-- : 0) * TILE_ENTRIES;
	rs_blocks_share_tiles(blocks, jobs, fill_tile, ranks);
	return true;
}

void rs_ranks_free(struct rs_ranks *ranks)
{
	free(ranks->of_tile);
	rs_table_free(&ranks->entries);
}
