#include "libheap/graph/backlog.h"

#include "base/cache.h"
#include "base/table.h"

enum {
	HEAP_BYTES_PER_ENTRY = 128
};

bool rs_backlog_open(struct rs_backlog *backlog, const struct rs_blocks *blocks, size_t shares)
{
	size_t tiles = blocks->tiles.count + 1;
	uint64_t chunks = blocks->bytes / HEAP_BYTES_PER_ENTRY / RS_BACKLOG_CHUNK / shares + tiles;

	*backlog = (struct rs_backlog){
		.blocks = blocks,
		.capacity =
			(uint32_t)rs_min(chunks, INT32_MAX / RS_BACKLOG_CHUNK) * RS_BACKLOG_CHUNK,
		.unused = RS_BACKLOG_CHUNK, /* so that 0 can mean none */
		.ends = calloc(tiles, sizeof *backlog->ends),
		.turns = calloc(tiles, sizeof *backlog->turns),
	};
	backlog->entries = rs_table_allocate(backlog->capacity, sizeof *backlog->entries);
	return backlog->entries && backlog->ends && backlog->turns;
}

void rs_backlog_close(struct rs_backlog *backlog)
{
	rs_table_free(&backlog->entries);
	free(backlog->ends);
	free(backlog->turns);
	*backlog = (struct rs_backlog){ 0 };
}

static size_t in_ring(const struct rs_backlog *backlog, size_t turn)
{
	size_t size = backlog->blocks->tiles.count;

	return turn < size ? turn : turn - size;
}

bool rs_backlog_grow(struct rs_backlog *backlog, const struct rs_tile *tile)
{
	uint32_t *end = &backlog->ends[tile->index];
	uint32_t chunk = backlog->spare ? backlog->spare : backlog->unused;

	if (chunk == backlog->capacity)
		return false;
	if (backlog->spare)
		backlog->spare = backlog->entries[chunk];
	else
		backlog->unused += RS_BACKLOG_CHUNK;
	if (*end == 0)
		backlog->turns[in_ring(backlog, backlog->first_turn + backlog->turn_count++)] =
			tile->index;
	backlog->entries[chunk] = *end;
	*end = chunk + 1;
	return true;
}

/* What comes for this tile from now on waits for its next turn, by when there is more of it. */
static void begin_turn(struct rs_backlog *backlog)
{
	uint32_t index = backlog->turns[backlog->first_turn];

	backlog->first_turn = in_ring(backlog, backlog->first_turn + 1);
	backlog->turn_count--;
	backlog->tile = backlog->blocks->tiles.at[index];
	backlog->left = backlog->ends[index];
	backlog->ends[index] = 0;
}

static size_t take_from_chunk(struct rs_backlog *backlog, struct rs_pointer *pointers, size_t most)
{
	const struct rs_tile *tile = backlog->tile;
	uint32_t *entries = backlog->entries;
	uint32_t chunk = (backlog->left - 1) / RS_BACKLOG_CHUNK * RS_BACKLOG_CHUNK;
	uint32_t count = (uint32_t)rs_min(backlog->left - chunk - 1, most);
	uint32_t first = backlog->left -= count;

	for (size_t at = 1; at < RS_BACKLOG_CHUNK; at += RS_CACHE_LINE / sizeof *entries)
		rs_prefetch(&entries[entries[chunk]] - at);
	for (uint32_t i = 0; i < count; i++)
		pointers[i] = (struct rs_pointer){ tile->address + entries[first + i] % RS_TILE,
						   tile, entries[first + i] >> RS_TILE_SHIFT };
	if (first == chunk + 1) {
		backlog->left = entries[chunk];
		entries[chunk] = backlog->spare;
		backlog->spare = chunk;
	}
	return count;
}

size_t rs_backlog_take(struct rs_backlog *backlog, struct rs_pointer *pointers, size_t most)
{
	size_t count = rs_min(most, backlog->count);

	for (size_t taken = 0; taken < count;) {
		if (backlog->left == 0)
			begin_turn(backlog);
		taken += take_from_chunk(backlog, pointers + taken, count - taken);
	}
	backlog->count -= count;
	return count;
}
