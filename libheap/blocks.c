#include "libheap/blocks.h"

static struct rs_tile *make_tile(struct rs_blocks *blocks, uint64_t address)
{
	struct rs_tile *tile = calloc(1, sizeof *tile);

	if (!tile || !rs_array_push(&blocks->tiles, tile)) {
		free(tile);
		return NULL;
	}
	tile->address = rs_align_down(address, RS_TILE);
	tile->bytes = rs_mirror_at(blocks->mirror, tile->address);
	return rs_tile_map_put(&blocks->map, address, tile) ? tile : NULL;
}

static bool is_vacant(const struct rs_blocks *blocks, struct rs_range rest)
{
	while (rest.start < rest.end) {
		const struct rs_tile *tile = rs_blocks_tile(blocks, rest.start);
		bool cells = tile && tile->cells;

		if (cells ? (rs_tile_cell(tile, rest.start)->inside & rs_cell_bits(rest)) != 0
			  : tile && tile->carried)
			return false;
		rest.start = cells ? rs_cell_end(rest.start) : rs_tile_end(rest.start);
	}
	return true;
}

/* Sets or clears the part of a block that lies in `tile`. */
static void flip(struct rs_tile *tile, struct rs_range block, uint64_t carried)
{
	struct rs_range rest = rs_range_overlap(
		block, (struct rs_range){ tile->address, tile->address + RS_TILE });

	if (rest.start == block.start)
		rs_tile_cell(tile, block.start)->starts ^= rs_cell_bit(block.start);
	else
		tile->carried = carried;
	for (; tile->cells && rest.start < rest.end; rest.start = rs_cell_end(rest.start))
		rs_tile_cell(tile, rest.start)->inside ^= rs_cell_bits(rest);
}

static enum rs_added add_anywhere(struct rs_blocks *blocks, struct rs_range block)
{
	if (!is_vacant(blocks, block))
		return RS_OVERLAPS;
	blocks->cells.huge = true;
	for (uint64_t at = block.start; at < block.end; at = rs_tile_end(at)) {
		struct rs_tile *tile = rs_tile_map_get(&blocks->map, at);

		if (!tile && !(tile = make_tile(blocks, at)))
			return RS_NO_ROOM;
		if (!tile->cells && (at == block.start || block.end < rs_tile_end(at)) &&
		    !(tile->cells =
			      rs_pool_take(&blocks->cells, RS_TILE_CELLS * sizeof *tile->cells)))
			return RS_NO_ROOM;
		flip(tile, block, block.start);
	}
	return RS_ADDED;
}

enum rs_added rs_blocks_add(struct rs_blocks *blocks, struct rs_range block)
{
	const struct rs_tile *tile = rs_blocks_tile(blocks, block.start);
	uint64_t words = (block.end - block.start) / RS_WORD;
	uint64_t shift = block.start / RS_WORD % 64;

	/* Most blocks are small, and this way takes no branch that depends on where they lie. */
	if (tile && tile->cells && words < 64 && block.start % RS_TILE < RS_TILE - RS_CELL) {
		struct rs_cell *cell = rs_tile_cell(tile, block.start);
		uint64_t run = (UINT64_C(1) << words) - 1;
		uint64_t here = run << shift;
		uint64_t next = run >> 1 >> (63 - shift);

		if ((cell[0].inside & here) | (cell[1].inside & next))
			return RS_OVERLAPS;
		cell[0].starts |= UINT64_C(1) << shift;
		cell[0].inside |= here;
		cell[1].inside |= next;
	} else {
		enum rs_added added = add_anywhere(blocks, block);

		if (added != RS_ADDED)
			return added;
	}
	blocks->count++;
	blocks->bytes += block.end - block.start;
	return RS_ADDED;
}

uint64_t rs_blocks_size(const struct rs_blocks *blocks, uint64_t start)
{
	const struct rs_tile *tile = rs_blocks_tile(blocks, start);

	if (!tile || !rs_tile_has_start(tile, start))
		return 0;
	for (uint64_t at = start + RS_WORD;; at = tile->cells ? rs_cell_end(at) : rs_tile_end(at)) {
		if (at % RS_TILE == 0 &&
		    (!(tile = rs_blocks_tile(blocks, at)) || tile->carried != start))
			return at - start;
		const struct rs_cell *cell = tile->cells ? rs_tile_cell(tile, at) : NULL;
		uint64_t ends = cell ? (cell->starts | ~cell->inside) & -rs_cell_bit(at) : 0;

		if (ends != 0)
			return rs_align_down(at, RS_CELL) +
			       (uint64_t)__builtin_ctzll(ends) * RS_WORD - start;
	}
}

uint64_t rs_blocks_remove(struct rs_blocks *blocks, uint64_t start)
{
	struct rs_range block = rs_blocks_range(blocks, start);

	for (uint64_t at = block.start; at < block.end; at = rs_tile_end(at))
		flip(rs_tile_map_get(&blocks->map, at), block, 0);
	blocks->count -= block.end != start;
	blocks->bytes -= block.end - start;
	return block.end - start;
}

uint64_t rs_blocks_next(const struct rs_blocks *blocks, struct rs_range range)
{
	for (range.start = rs_align_up(range.start, RS_WORD); range.start < range.end;) {
		const struct rs_tile *tile = rs_blocks_tile(blocks, range.start);
		bool cells = tile && tile->cells;
		uint64_t starts =
			cells ? rs_tile_cell(tile, range.start)->starts & rs_cell_bits(range) : 0;

		if (starts != 0)
			return rs_align_down(range.start, RS_CELL) +
			       (uint64_t)__builtin_ctzll(starts) * RS_WORD;
		range.start = cells ? rs_cell_end(range.start) : rs_tile_end(range.start);
	}
	return 0;
}

static struct rs_overlay *overlay_at(struct rs_blocks *blocks, uint64_t address)
{
	struct rs_tile *tile = rs_tile_map_get(&blocks->map, address);

	if (!tile && !(tile = make_tile(blocks, address)))
		return NULL;
	if (!tile->overlay) {
		blocks->any_overlay = blocks->overlays.huge = true;
		tile->overlay =
			rs_pool_take(&blocks->overlays, RS_TILE_CELLS * sizeof *tile->overlay);
	}
	return tile->overlay ? rs_tile_overlay(tile, address) : NULL;
}

bool rs_blocks_mute(struct rs_blocks *blocks, struct rs_range range)
{
	/* Where there is no page there is no edge, and the target cannot make us spend memory. */
	for (; range.start < range.end; range.start = rs_tile_end(range.start)) {
		if (!rs_mirror_has(blocks->mirror, range.start))
			continue;
		struct rs_range rest = { range.start, rs_min(range.end, rs_tile_end(range.start)) };
		struct rs_overlay *overlay = overlay_at(blocks, rest.start);

		if (!overlay)
			return false;
		for (; rest.start < rest.end; rest.start = rs_cell_end(rest.start))
			overlay++->muted |= rs_cell_bits(rest);
	}
	return true;
}

bool rs_blocks_set_origin(struct rs_blocks *blocks, uint64_t address)
{
	struct rs_overlay *overlay = overlay_at(blocks, address);

	if (overlay)
		overlay->origins |= rs_cell_bit(address);
	return overlay != NULL;
}

uint64_t rs_blocks_origin(const struct rs_blocks *blocks, uint64_t start)
{
	uint64_t size = blocks->any_overlay ? rs_blocks_size(blocks, start) : 0;

	for (struct rs_range rest = { start, start + rs_min(size, RS_CELL) }; rest.start < rest.end;
	     rest.start = rs_cell_end(rest.start)) {
		const struct rs_tile *tile = rs_blocks_tile(blocks, rest.start);
		uint64_t origins = tile->overlay ? rs_tile_overlay(tile, rest.start)->origins &
							   rs_cell_bits(rest)
						 : 0;

		if (origins != 0)
			return rs_align_down(rest.start, RS_CELL) +
			       (uint64_t)__builtin_ctzll(origins) * RS_WORD;
	}
	return start;
}

static int compare_tiles(const void *left, const void *right)
{
	return rs_compare((*(struct rs_tile *const *)left)->address,
			  (*(struct rs_tile *const *)right)->address);
}

bool rs_blocks_seal(struct rs_blocks *blocks)
{
	uint32_t rank = 0;

	rs_array_sort(&blocks->tiles, compare_tiles);
	for (size_t t = 0; t < blocks->tiles.count; t++) {
		struct rs_cell *cells = blocks->tiles.at[t]->cells;
		uint32_t back = 0;

		blocks->tiles.at[t]->first_rank = rank;
		blocks->tiles.at[t]->index = (uint32_t)t;
		for (size_t i = 0; cells && i < RS_TILE_CELLS; i++) {
			cells[i].rank = rank;
			cells[i].back = back;
			rank += (uint32_t)__builtin_popcountll(cells[i].starts);
			back = cells[i].starts ? 1 : back + (back != 0);
		}
	}
	return blocks->count < INT32_MAX;
}

void rs_blocks_free(struct rs_blocks *blocks)
{
	for (size_t i = 0; i < blocks->tiles.count; i++)
		free(blocks->tiles.at[i]);
	rs_array_free(&blocks->tiles);
	rs_tile_map_free(&blocks->map);
	rs_pool_free(&blocks->cells);
	rs_pool_free(&blocks->overlays);
}

uint64_t rs_blocks_select(const struct rs_blocks *blocks, uint32_t rank)
{
	struct rs_tile *const *tile = blocks->tiles.at;

	/* In both searches, the last whose first rank is not above. */
	for (size_t left = blocks->tiles.count; left > 1; left -= left / 2)
		tile += tile[left / 2]->first_rank <= rank ? left / 2 : 0;
	const struct rs_cell *cell = (*tile)->cells;

	for (size_t left = RS_TILE_CELLS; left > 1; left /= 2)
		cell += cell[left / 2].rank <= rank ? left / 2 : 0;
	uint64_t starts = cell->starts;

	for (uint32_t skipped = cell->rank; skipped < rank; skipped++)
		starts &= starts - 1;
	return (*tile)->address + (uint64_t)(cell - (*tile)->cells) * RS_CELL +
	       (uint64_t)__builtin_ctzll(starts) * RS_WORD;
}

struct rs_range rs_blocks_span(const struct rs_blocks *blocks)
{
	const struct rs_tiles *tiles = &blocks->tiles;

	return tiles->count == 0
		       ? (struct rs_range){ 0 }
		       : (struct rs_range){ tiles->at[0]->address,
					    tiles->at[tiles->count - 1]->address + RS_TILE };
}

bool rs_block_walk_refill(struct rs_block_walk *walk)
{
	const struct rs_tiles *tiles = &walk->blocks->tiles;

	while (walk->left == 0) {
		if (walk->tile == tiles->count)
			return false;
		const struct rs_tile *tile = tiles->at[walk->tile];

		if (!tile->cells || walk->cell == RS_TILE_CELLS) {
			walk->tile++;
			walk->cell = 0;
			continue;
		}
		const struct rs_cell *cell = &tile->cells[walk->cell];

		walk->base = tile->address + walk->cell++ * RS_CELL;
		walk->left = walk->unmarked_only ? cell->starts & ~cell->marks : cell->starts;
	}
	return true;
}
