/* The blocks of a heap, as bitmaps over its addresses: any word leads to its block in one cache
 * miss. Tiles with few pages or few blocks get only the cells that differ, so that the index
 * follows resident memory. Blocks begin and end at multiples of 8. A zeroed index, given its
 * mirror, is empty. */
#pragma once

#include "arch/arch.h"
#include "base/cache.h"
#include "libimage/mirror.h"

#define RS_CELL (64 * RS_WORD)
#define RS_TILE_CELLS (RS_TILE / RS_CELL)
#define RS_NO_RANK UINT32_MAX

/* A bit for each of 64 words. */
struct rs_cell {
	uint64_t starts;
	uint64_t inside;
	uint64_t marks; /* at the starts */
	uint32_t rank;  /* the number of blocks that start before the cell */
	uint32_t last;  /* the place of the last earlier cell that has a start, plus 1; or 0 */
};

/* What a runtime says of the same 64 words (libheap/runtimes/runtime.h). */
struct rs_overlay {
	uint64_t muted;   /* no edges, whatever they hold */
	uint64_t origins; /* where its objects begin */
};

struct rs_tile {
	uint64_t address;
	const uint8_t *bytes;  /* NULL if the mirror has no frame for it */
	struct rs_cell *cells; /* NULL if it lies wholly in one block, or has none */
	/* NULL if there is a cell at each place. Otherwise the place of each cell, which stands for
	 * all up to the next. One that stands for several has no start, and all or none inside. */
	uint16_t *places;
	struct rs_overlay *overlay; /* one for each place; NULL if all would be zero */
	uint64_t carried;           /* the block that reaches into it from below */
	uint32_t first_rank;
	uint32_t index; /* among the sealed tiles */
	uint16_t cell_count;
	uint16_t marked_cells; /* so many of the first are known to have no unmarked block */
	bool resident;         /* enough of it to be worth full tables */
	bool hollow;           /* it stands for all tiles within its block that have no page */
	bool any_opaque;       /* it has a part of such a block; see struct rs_heap */
};

struct rs_tiles {
	RS_ARRAY_OF(struct rs_tile *);
};

struct rs_blocks {
	const struct rs_mirror *mirror;
	const struct rs_memory *memory; /* says which tiles are resident; if NULL, none is */
	struct rs_tile_map map;
	struct rs_tiles tiles; /* in order of address, once sealed */
	struct rs_pool cells;
	struct rs_pool overlays[2]; /* by whether the tile is resident */
	bool any_overlay;
	uint64_t count;
	uint64_t bytes;
};

enum rs_added {
	RS_ADDED,
	RS_OVERLAPS, /* another block; nothing has changed */
	RS_NO_ROOM
};

/* `block` is not empty, and lies in user space. */
enum rs_added rs_blocks_add(struct rs_blocks *blocks, struct rs_range block);

/* The cells of the tile that holds `address`, if it has one at each place; or NULL. */
static inline struct rs_cell *rs_blocks_all_cells(const struct rs_blocks *blocks, uint64_t address)
{
	const struct rs_tile *tile = rs_tile_map_get(&blocks->map, address);

	return tile && tile->cell_count == RS_TILE_CELLS ? tile->cells : NULL;
}

/* The quick way to add a small block, given rs_blocks_all_cells() of its start. It takes no branch
 * that depends on where the block lies. The caller adds it to the index's `count` and `bytes`; or,
 * after false, goes the way above. */
static inline bool rs_cells_add(struct rs_cell *cells, struct rs_range block)
{
	uint64_t words = (block.end - block.start) / RS_WORD;
	uint64_t shift = block.start / RS_WORD % 64;

	if (!cells || words >= 64 || block.start % RS_TILE >= RS_TILE - RS_CELL)
		return false;
	struct rs_cell *cell = &cells[block.start % RS_TILE / RS_CELL];
	uint64_t run = (UINT64_C(1) << words) - 1;
	uint64_t here = run << shift;
	uint64_t next = run >> 1 >> (63 - shift);

	if ((cell[0].inside & here) | (cell[1].inside & next))
		return false;
	cell[0].starts |= UINT64_C(1) << shift;
	cell[0].inside |= here;
	cell[1].inside |= next;
	return true;
}

/* Removes the block that starts at `start`, and gives its size; or 0 if none does. */
uint64_t rs_blocks_remove(struct rs_blocks *blocks, uint64_t start);
/* The size of the block that starts there, or 0. Any word may be given. */
uint64_t rs_blocks_size(const struct rs_blocks *blocks, uint64_t start);
static inline struct rs_range rs_blocks_range(const struct rs_blocks *blocks, uint64_t start)
{
	return (struct rs_range){ start, start + rs_blocks_size(blocks, start) };
}
/* The first start within `range`, or 0. */
uint64_t rs_blocks_next(const struct rs_blocks *blocks, struct rs_range range);

/* The range, or the word, need be in no block. False if memory ran out. */
bool rs_blocks_mute(struct rs_blocks *blocks, struct rs_range range);
bool rs_blocks_set_origin(struct rs_blocks *blocks, uint64_t address);
/* Where the object in the block at `start` begins: at its first origin, or else at `start`. */
uint64_t rs_blocks_origin(const struct rs_blocks *blocks, uint64_t start);

/* After the last change. False if there are more blocks than a rank can count. */
bool rs_blocks_seal(struct rs_blocks *blocks);
void rs_blocks_free(struct rs_blocks *blocks);

/* ---- Of a sealed index ---- */

static inline const struct rs_tile *rs_blocks_tile(const struct rs_blocks *blocks, uint64_t address)
{
	return rs_tile_map_get(&blocks->map, address);
}

/* Of a tile with `places`: the index of the cell that stands for `address`. */
__attribute__((pure)) size_t rs_tile_search(const struct rs_tile *tile, uint64_t address);

static inline struct rs_cell *rs_tile_cell(const struct rs_tile *tile, uint64_t address)
{
	return &tile->cells[__builtin_expect(tile->places != NULL, 0)
				    ? rs_tile_search(tile, address)
				    : address % RS_TILE / RS_CELL];
}

/* Where the cell with this index begins; for the index after the last, the tile's end. */
static inline uint64_t rs_tile_cell_start(const struct rs_tile *tile, size_t index)
{
	return tile->address + (tile->places ? tile->places[index] : index) * RS_CELL;
}

/* The end of all that the cell of `address` stands for. */
static inline uint64_t rs_tile_cell_end(const struct rs_tile *tile, uint64_t address)
{
	return rs_tile_cell_start(tile, (size_t)(rs_tile_cell(tile, address) - tile->cells) + 1);
}

static inline void rs_tile_prefetch_cell(const struct rs_tile *tile, uint64_t address)
{
	rs_prefetch((const void *)((uintptr_t)tile->cells +
				   address % RS_TILE / RS_CELL * sizeof *tile->cells));
}

/* The cells that tell of a small block at `address`. */
static inline void rs_tile_prefetch(const struct rs_tile *tile, uint64_t address)
{
	rs_tile_prefetch_cell(tile, address);
	rs_tile_prefetch_cell(tile, address + RS_CELL);
	if (tile->overlay)
		rs_prefetch(&tile->overlay[address % RS_TILE / RS_CELL]);
}

static inline uint64_t rs_cell_bit(uint64_t address)
{
	return UINT64_C(1) << (address / RS_WORD % 64);
}

static inline bool rs_tile_has_start(const struct rs_tile *tile, uint64_t address)
{
	return tile->cells && address % RS_WORD == 0 &&
	       (rs_tile_cell(tile, address)->starts & rs_cell_bit(address));
}

static inline struct rs_overlay *rs_tile_overlay(const struct rs_tile *tile, uint64_t address)
{
	return &tile->overlay[address % RS_TILE / RS_CELL];
}

/* Of the word that holds `address`. */
static inline bool rs_tile_has_origin(const struct rs_tile *tile, uint64_t address)
{
	return tile->overlay && (rs_tile_overlay(tile, address)->origins & rs_cell_bit(address));
}

static inline bool rs_tile_is_muted(const struct rs_tile *tile, uint64_t slot)
{
	return tile->overlay && (rs_tile_overlay(tile, slot)->muted & rs_cell_bit(slot));
}

/* The bits of `range` in the cell that holds its start. */
static inline uint64_t rs_cell_bits(struct rs_range range)
{
	uint64_t from = -rs_cell_bit(range.start);

	return range.end / RS_CELL > range.start / RS_CELL ? from
							   : from & (rs_cell_bit(range.end) - 1);
}

static inline uint64_t rs_cell_end(uint64_t address)
{
	return (address | (RS_CELL - 1)) + 1;
}

/* The cell of a block's start. */
static inline struct rs_cell *rs_blocks_cell(const struct rs_blocks *blocks, uint64_t start)
{
	return rs_tile_cell(rs_blocks_tile(blocks, start), start);
}

/* The start of the block that holds `address`, or 0. Any word may be given. */
static inline uint64_t rs_blocks_find(const struct rs_blocks *blocks, uint64_t address)
{
	const struct rs_tile *tile = rs_blocks_tile(blocks, address);

	if (!tile || !tile->cells)
		return tile ? tile->carried : 0;
	const struct rs_cell *cell = rs_tile_cell(tile, address);
	uint64_t bit = rs_cell_bit(address);
	uint64_t starts = cell->starts & (bit | (bit - 1));
	uint64_t base = rs_align_down(address, RS_CELL);

	if (!(cell->inside & bit))
		return 0;
	if (starts == 0) {
		if (cell->last == 0)
			return tile->carried;
		base = tile->address + (cell->last - 1) * RS_CELL;
		starts = rs_tile_cell(tile, base)->starts;
	}
	return base + (63 - (uint64_t)__builtin_clzll(starts)) * RS_WORD;
}

static inline uint32_t rs_cell_rank(const struct rs_cell *cell, uint64_t start)
{
	return cell->rank + (uint32_t)__builtin_popcountll(cell->starts & (rs_cell_bit(start) - 1));
}

/* Numbers the blocks from 0, in order of address. */
static inline uint32_t rs_blocks_rank(const struct rs_blocks *blocks, uint64_t start)
{
	return rs_cell_rank(rs_blocks_cell(blocks, start), start);
}

/* The rank of the block that holds `address`, or RS_NO_RANK. */
static inline uint32_t rs_tile_rank_at(const struct rs_tile *tile, uint64_t address)
{
	if (!tile->cells)
		return tile->carried ? tile->first_rank - 1 : RS_NO_RANK;
	const struct rs_cell *cell = rs_tile_cell(tile, address);
	uint64_t bit = rs_cell_bit(address);
	uint32_t starts = (uint32_t)__builtin_popcountll(cell->starts & (bit | (bit - 1)));

	return cell->inside & bit ? cell->rank + starts - 1 : RS_NO_RANK;
}

/* The size of a block that starts there, if it is small and well within its tile; else 0. */
static inline uint64_t rs_tile_small_size(const struct rs_tile *tile, uint64_t start)
{
	const struct rs_cell *cell = rs_tile_cell(tile, start);
	uint64_t shift = start / RS_WORD % 64;

	if (start % RS_TILE >= RS_TILE - RS_CELL)
		return 0;
	/* Where blocks end, among the 64 words that follow the start. */
	uint64_t ends = (cell[0].starts | ~cell[0].inside) >> shift >> 1 |
			(cell[1].starts | ~cell[1].inside) << (63 - shift);

	return ends ? ((uint64_t)__builtin_ctzll(ends) + 1) * RS_WORD : 0;
}

/* The start of the block with this rank. */
uint64_t rs_blocks_select(const struct rs_blocks *blocks, uint32_t rank);

/* The memory that the index takes, in bytes. */
uint64_t rs_blocks_footprint(const struct rs_blocks *blocks);

/* Whole tiles that hold every block. */
struct rs_range rs_blocks_span(const struct rs_blocks *blocks);

/* Gives each tile to `work`, on up to `jobs` threads. */
void rs_blocks_share_tiles(const struct rs_blocks *blocks, size_t jobs,
			   void (*work)(const void *context, const struct rs_tile *tile),
			   const void *context);

/* Goes through the blocks in order of address: `while ((start = rs_block_walk_next(&walk)))`. */
struct rs_block_walk {
	const struct rs_blocks *blocks;
	bool unmarked_only;
	size_t tile;
	size_t cell; /* the next one */
	uint64_t base;
	uint64_t left; /* the starts of the last one that are still to come */
};

/* Goes on to the next cell that has a start. False if there is none. */
bool rs_block_walk_refill(struct rs_block_walk *walk);

static inline uint64_t rs_block_walk_next(struct rs_block_walk *walk)
{
	if (walk->left == 0 && !rs_block_walk_refill(walk))
		return 0;
	uint64_t start = walk->base + (uint64_t)__builtin_ctzll(walk->left) * RS_WORD;

	walk->left &= walk->left - 1;
	return start;
}

/* Whether an allocator would give a block of `size` for `wanted` bytes. */
static inline bool rs_size_fits(uint64_t wanted, uint64_t size)
{
	return wanted > 0 && wanted <= size && size - wanted <= 24 + size / 4;
}
