#include "libheap/blocks.h"

#include "base/team.h"

#define RESIDENT_BYTES (RS_TILE / 4)

enum {
	/* Beyond these, a tile gets a cell at each place. */
	MOST_CELLS = RS_TILE_CELLS / 4,
	MOST_CELLS_IF_RESIDENT = 64,
	CELLS_OF_BLOCK = 4, /* that one more block may need */
	FIRST_CELLS = 8
};

size_t rs_tile_search(const struct rs_tile *tile, uint64_t address)
{
	size_t place = address % RS_TILE / RS_CELL;
	size_t index = 0;

	for (size_t left = tile->cell_count; left > 1; left -= left / 2)
		index += tile->places[index + left / 2] <= place ? left / 2 : 0;
	return index;
}

static struct rs_tile *make_tile(struct rs_blocks *blocks, uint64_t address)
{
	struct rs_tile *tile = calloc(1, sizeof *tile);

	if (!tile || !rs_array_push(&blocks->tiles, tile)) {
		free(tile);
		return NULL;
	}
	tile->address = rs_align_down(address, RS_TILE);
	tile->bytes = rs_mirror_at(blocks->mirror, tile->address);
	tile->resident =
		blocks->memory &&
		rs_memory_present_in(blocks->memory,
				     (struct rs_range){ tile->address, tile->address + RS_TILE }) >=
			RESIDENT_BYTES;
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
		rest.start = cells ? rs_tile_cell_end(tile, rest.start) : rs_tile_end(rest.start);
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
	for (; tile->cells && rest.start < rest.end;
	     rest.start = rs_tile_cell_end(tile, rest.start))
		rs_tile_cell(tile, rest.start)->inside ^= rs_cell_bits(rest);
}

static bool give_all_cells(struct rs_blocks *blocks, struct rs_tile *tile)
{
	blocks->cells.huge = true;
	struct rs_cell *all = rs_pool_take(&blocks->cells, RS_TILE_CELLS * sizeof *all);

	if (!all)
		return false;
	for (size_t i = 0; i < tile->cell_count; i++)
		for (size_t place = tile->places[i];
		     tile->cells[i].inside && place < tile->places[i + 1]; place++)
			all[place] = tile->cells[i];
	free(tile->cells);
	free(tile->places);
	tile->cells = all;
	tile->places = NULL;
	tile->cell_count = RS_TILE_CELLS;
	return true;
}

static size_t capacity_for(size_t cells)
{
	size_t capacity = FIRST_CELLS;

	while (capacity < cells)
		capacity *= 2;
	return capacity;
}

static bool resize_cells(struct rs_tile *tile, size_t capacity)
{
	uint16_t *places = reallocarray(tile->places, capacity + 1, sizeof *places);

	if (!places)
		return false;
	tile->places = places;
	struct rs_cell *cells = reallocarray(tile->cells, capacity, sizeof *cells);

	if (cells)
		tile->cells = cells;
	return cells != NULL;
}

/* Makes a cell begin at `place`. */
static bool split_at(struct rs_tile *tile, size_t place)
{
	size_t index = rs_tile_search(tile, place * RS_CELL);
	size_t count = tile->cell_count;

	if (place == RS_TILE_CELLS || tile->places[index] == place)
		return true;
	if (count == capacity_for(count) && !resize_cells(tile, 2 * count))
		return false;
	memmove(tile->cells + index + 1, tile->cells + index,
		(count - index) * sizeof *tile->cells);
	memmove(tile->places + index + 2, tile->places + index + 1,
		(count - index) * sizeof *tile->places);
	tile->places[index + 1] = (uint16_t)place;
	tile->cell_count++;
	return true;
}

/* Gives the word at `address`, if that is in the tile, a cell that stands for no other. */
static bool single_out(struct rs_tile *tile, uint64_t address)
{
	uint64_t place = (address - tile->address) / RS_CELL;

	return place >= RS_TILE_CELLS || (split_at(tile, place) && split_at(tile, place + 1));
}

static bool give_cells(struct rs_blocks *blocks, struct rs_tile *tile, struct rs_range block)
{
	if (tile->cell_count == RS_TILE_CELLS)
		return true;
	if (tile->cell_count + CELLS_OF_BLOCK >
		    (tile->resident ? MOST_CELLS_IF_RESIDENT : MOST_CELLS) ||
	    (tile->resident && rs_range_size(block) < RS_PAGE))
		return give_all_cells(blocks, tile);
	if (!tile->cells) {
		if (!resize_cells(tile, FIRST_CELLS))
			return false;
		tile->cells[0] = (struct rs_cell){ 0 };
		tile->places[0] = 0;
		tile->places[1] = RS_TILE_CELLS;
		tile->cell_count = 1;
	}
	return single_out(tile, block.start) && single_out(tile, block.end - RS_WORD);
}

static enum rs_added add_anywhere(struct rs_blocks *blocks, struct rs_range block)
{
	struct rs_tile *hollow = NULL;

	if (!is_vacant(blocks, block))
		return RS_OVERLAPS;
	for (uint64_t at = block.start; at < block.end; at = rs_tile_end(at)) {
		struct rs_tile *tile = rs_tile_map_get(&blocks->map, at);
		bool is_hollow = !tile && at != block.start && block.end > rs_tile_end(at) &&
				 !rs_mirror_has(blocks->mirror, at);

		if (is_hollow && hollow) {
			if (!rs_tile_map_put(&blocks->map, at, hollow))
				return RS_NO_ROOM;
			continue;
		}
		if (!tile && !(tile = make_tile(blocks, at)))
			return RS_NO_ROOM;
		if ((at == block.start || block.end < rs_tile_end(at)) &&
		    !give_cells(blocks, tile, block))
			return RS_NO_ROOM;
		flip(tile, block, block.start);
		tile->hollow = is_hollow;
		hollow = is_hollow ? tile : hollow;
	}
	return RS_ADDED;
}

enum rs_added rs_blocks_add(struct rs_blocks *blocks, struct rs_range block)
{
	if (!rs_cells_add(rs_blocks_all_cells(blocks, block.start), block)) {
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
	for (uint64_t at = start + RS_WORD;;
	     at = tile->cells ? rs_tile_cell_end(tile, at) : rs_tile_end(at)) {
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

	for (uint64_t at = block.start; at < block.end; at = rs_tile_end(at)) {
		struct rs_tile *tile = rs_tile_map_get(&blocks->map, at);

		flip(tile, block, 0);
		if (tile->hollow)
			rs_tile_map_put(&blocks->map, at, NULL);
	}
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
		range.start =
			cells ? rs_tile_cell_end(tile, range.start) : rs_tile_end(range.start);
	}
	return 0;
}

static struct rs_overlay *overlay_at(struct rs_blocks *blocks, uint64_t address)
{
	struct rs_tile *tile = rs_tile_map_get(&blocks->map, address);

	if (!tile && !(tile = make_tile(blocks, address)))
		return NULL;
	if (!tile->overlay) {
		struct rs_pool *pool = &blocks->overlays[tile->resident];

		blocks->any_overlay = true;
		pool->huge = tile->resident;
		tile->overlay = rs_pool_take(pool, RS_TILE_CELLS * sizeof *tile->overlay);
	}
	return tile->overlay ? rs_tile_overlay(tile, address) : NULL;
}

static bool mute_all(struct rs_blocks *blocks, struct rs_range range)
{
	struct rs_overlay *overlay = overlay_at(blocks, range.start);

	for (; overlay && range.start < range.end; range.start = rs_cell_end(range.start))
		overlay++->muted |= rs_cell_bits(range);
	return overlay != NULL;
}

bool rs_blocks_mute(struct rs_blocks *blocks, struct rs_range range)
{
	/* Where there is no page there is no edge, and the target cannot make us spend memory. */
	for (; range.start < range.end; range.start = rs_tile_end(range.start)) {
		if (!rs_mirror_has(blocks->mirror, range.start))
			continue;
		struct rs_range rest = { range.start, rs_min(range.end, rs_tile_end(range.start)) };

		if (!blocks->memory || rs_range_size(rest) <= RS_PAGE) {
			if (!mute_all(blocks, rest))
				return false;
			continue;
		}
		for (struct rs_extent run; rs_memory_next(blocks->memory, &rest, &run);)
			if (run.content == RS_PRESENT && !mute_all(blocks, run.range))
				return false;
	}
	return true;
}

bool rs_blocks_set_origin(struct rs_blocks *blocks, uint64_t address)
{
	const struct rs_tile *tile = rs_blocks_tile(blocks, address);

	if (tile && tile->hollow) /* no object begins where there is no page */
		return true;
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
		struct rs_tile *tile = blocks->tiles.at[t];
		struct rs_cell *cells = tile->cells;
		uint32_t last = 0;

		tile->first_rank = rank;
		tile->index = (uint32_t)t;
		for (uint32_t i = 0; i < tile->cell_count; i++) {
			cells[i].rank = rank;
			cells[i].last = last;
			rank += (uint32_t)__builtin_popcountll(cells[i].starts);
			last = cells[i].starts ? (tile->places ? tile->places[i] : i) + 1 : last;
		}
	}
	return blocks->count < INT32_MAX;
}

void rs_blocks_free(struct rs_blocks *blocks)
{
	for (size_t i = 0; i < blocks->tiles.count; i++) {
		struct rs_tile *tile = blocks->tiles.at[i];

		if (tile->places)
			free(tile->cells);
		free(tile->places);
		free(tile);
	}
	rs_array_free(&blocks->tiles);
	rs_tile_map_free(&blocks->map);
	rs_pool_free(&blocks->cells);
	for (size_t i = 0; i < RS_COUNT(blocks->overlays); i++)
		rs_pool_free(&blocks->overlays[i]);
}

uint64_t rs_blocks_select(const struct rs_blocks *blocks, uint32_t rank)
{
	struct rs_tile *const *tile = blocks->tiles.at;

	/* In both searches, the last whose first rank is not above. */
	for (size_t left = blocks->tiles.count; left > 1; left -= left / 2)
		tile += tile[left / 2]->first_rank <= rank ? left / 2 : 0;
	const struct rs_cell *cell = (*tile)->cells;

	for (size_t left = (*tile)->cell_count; left > 1; left -= left / 2)
		cell += cell[left / 2].rank <= rank ? left / 2 : 0;
	uint64_t starts = cell->starts;

	for (uint32_t skipped = cell->rank; skipped < rank; skipped++)
		starts &= starts - 1;
	return rs_tile_cell_start(*tile, (size_t)(cell - (*tile)->cells)) +
	       (uint64_t)__builtin_ctzll(starts) * RS_WORD;
}

uint64_t rs_blocks_footprint(const struct rs_blocks *blocks)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < blocks->tiles.count; i++) {
		const struct rs_tile *tile = blocks->tiles.at[i];

		bytes += sizeof *tile + tile->cell_count * sizeof *tile->cells +
			 (tile->overlay && tile->resident ? RS_TILE_CELLS * sizeof *tile->overlay
							  : 0);
	}
	return bytes;
}

struct rs_range rs_blocks_span(const struct rs_blocks *blocks)
{
	const struct rs_tiles *tiles = &blocks->tiles;

	return tiles->count == 0
		       ? (struct rs_range){ 0 }
		       : (struct rs_range){ tiles->at[0]->address,
					    tiles->at[tiles->count - 1]->address + RS_TILE };
}

struct sharing {
	const struct rs_tiles *tiles;
	void (*work)(const void *context, const struct rs_tile *tile);
	const void *context;
};

static void take_tiles(void *context, size_t first_cell, size_t end)
{
	const struct sharing *sharing = context;

	for (size_t cell = rs_align_up(first_cell, RS_TILE_CELLS); cell < end;
	     cell += RS_TILE_CELLS)
		sharing->work(sharing->context, sharing->tiles->at[cell / RS_TILE_CELLS]);
}

void rs_blocks_share_tiles(const struct rs_blocks *blocks, size_t jobs,
			   void (*work)(const void *context, const struct rs_tile *tile),
			   const void *context)
{
	rs_team_share(jobs, blocks->tiles.count * RS_TILE_CELLS, take_tiles,
		      &(struct sharing){ &blocks->tiles, work, context });
}

/* The first cell from `index` on that has an unmarked block, or the tile's count. Marks are never
 * taken back, so what one walk has found spares the next. */
static size_t skip_marked(struct rs_tile *tile, size_t index)
{
	bool leading = index <= tile->marked_cells;

	index = rs_max(index, tile->marked_cells);
	while (index < tile->cell_count && !(tile->cells[index].starts & ~tile->cells[index].marks))
		index++;
	if (leading)
		tile->marked_cells = (uint16_t)index;
	return index;
}

bool rs_block_walk_refill(struct rs_block_walk *walk)
{
	const struct rs_tiles *tiles = &walk->blocks->tiles;

	while (walk->left == 0) {
		if (walk->tile == tiles->count)
			return false;
		struct rs_tile *tile = tiles->at[walk->tile];

		if (walk->unmarked_only)
			walk->cell = skip_marked(tile, walk->cell);
		if (walk->cell == tile->cell_count) {
			walk->tile++;
			walk->cell = 0;
			continue;
		}
		const struct rs_cell *cell = &tile->cells[walk->cell];

		walk->base = rs_tile_cell_start(tile, walk->cell++);
		walk->left = walk->unmarked_only ? cell->starts & ~cell->marks : cell->starts;
	}
	return true;
}
