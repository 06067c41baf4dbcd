/* Pointers that wait to be followed, and come back tile by tile. In a large heap nearly every
 * pointer misses the TLB, while the pages of one tile fit in it. */
#pragma once

#include "libheap/blocks.h"

enum {
	RS_BACKLOG_TAGS = 1 << (32 - RS_TILE_SHIFT),
	RS_BACKLOG_CHUNK = 64 /* entries, of which the first is the end of the chunk before */
};

struct rs_backlog {
	const struct rs_blocks *blocks;
	size_t count;

	uint32_t *entries; /* a tag above an offset in the tile */
	uint32_t capacity;
	uint32_t unused; /* the first chunk that was never used */
	uint32_t spare;  /* a list of chunks, or 0 */
	uint32_t *ends;  /* by tile: the end of its newest chunk's entries, or 0 */
	uint32_t *turns; /* a ring of the tiles that have entries */
	size_t first_turn;
	size_t turn_count;
	const struct rs_tile *tile; /* whose turn it is */
	uint32_t left;              /* the end of that turn's entries, or 0 */
};

struct rs_pointer {
	uint64_t word;
	const struct rs_tile *tile; /* that it points into */
	uint32_t tag;               /* the caller's, below RS_BACKLOG_TAGS */
};

/* `shares` backlogs together take a small part of the heap's size. False if memory ran out. */
bool rs_backlog_open(struct rs_backlog *backlog, const struct rs_blocks *blocks, size_t shares);
void rs_backlog_close(struct rs_backlog *backlog);

bool rs_backlog_grow(struct rs_backlog *backlog, const struct rs_tile *tile);

/* False if the backlog is full, and the pointer must be followed at once. */
static inline bool rs_backlog_put(struct rs_backlog *backlog, struct rs_pointer pointer)
{
	uint32_t *end = &backlog->ends[pointer.tile->index];

	if (*end % RS_BACKLOG_CHUNK == 0 && !rs_backlog_grow(backlog, pointer.tile))
		return false;
	backlog->entries[(*end)++] = (uint32_t)(pointer.tag * RS_TILE + pointer.word % RS_TILE);
	backlog->count++;
	return true;
}

/* Takes `most` pointers, or all that there are, and gives their number. */
size_t rs_backlog_take(struct rs_backlog *backlog, struct rs_pointer *pointers, size_t most);
