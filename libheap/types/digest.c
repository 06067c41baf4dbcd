#include "libheap/types/digest.h"

#include <stdatomic.h>

#include "base/table.h"
#include "base/team.h"

enum {
	/* Up to this mean size, it fits where the tables of the dominators will be. Larger blocks
	 * are few to a page, and so is the number of visits. */
	LARGEST_BLOCK = 512,
	ROOM_SHARE = 3,
	PAGES_PER_VISIT = 8
};

struct maker {
	struct rs_digest *digest;
	const struct rs_heap *heap;
	struct rs_range span; /* of all mappings */
	atomic_size_t next;
	atomic_int_least64_t room;
};

uint64_t rs_digest_worth(const struct rs_heap *heap)
{
	const struct rs_blocks *blocks = &heap->blocks;

	return heap->mirror->pager && blocks->bytes / LARGEST_BLOCK <= blocks->count
		       ? blocks->bytes / RS_PAGE / PAGES_PER_VISIT
		       : UINT64_MAX;
}

static size_t digest_cell(const struct maker *maker, const uint64_t *words,
			  struct rs_digest_cell *cell, uint64_t *pointers)
{
	uint64_t likely = 0;
	uint64_t zeroes = 0;
	size_t count = 0;

	for (size_t i = RS_CELL / RS_WORD; i-- > 0;) {
		likely = 2 * likely + (words[i] - maker->span.start < rs_range_size(maker->span));
		zeroes = 2 * zeroes + (words[i] == 0);
	}
	cell->zeroes = zeroes;
	cell->pointers = 0;
	for (; likely; likely &= likely - 1) {
		uint64_t word = words[__builtin_ctzll(likely)];

		if (rs_blocks_tile(&maker->heap->blocks, word) ||
		    rs_modules_find(maker->heap->subject->modules, word)) {
			cell->pointers |= likely & -likely;
			pointers[count++] = word;
		}
	}
	return count;
}

/* Gives the size of what it has filled in. */
static size_t digest_tile(const struct maker *maker, uint64_t address, struct rs_digest_tile *tile)
{
	struct rs_window window;
	struct rs_digest_cell *cell = tile->cells;
	size_t count = 0;

	for (uint64_t at = address; at < address + RS_TILE; at += sizeof window) {
		rs_mirror_read(maker->heap->mirror, at, window.words, sizeof window);
		for (size_t i = 0; i < RS_COUNT(window.words); i += RS_CELL / RS_WORD, cell++) {
			cell->first = (uint32_t)count;
			count += digest_cell(maker, window.words + i, cell, tile->pointers + count);
		}
	}
	return sizeof *tile + count * sizeof *tile->pointers;
}

static void digest_tiles(void *context, size_t member)
{
	struct maker *maker = context;
	const struct rs_tiles *tiles = &maker->heap->blocks.tiles;
	RS_AUTO_FREE struct rs_digest_tile *draft = malloc(sizeof *draft + RS_TILE);

	(void)member;
	for (size_t i; draft && maker->room > 0 && (i = maker->next++) < tiles->count;) {
		const struct rs_tile *tile = tiles->at[i];

		if (!tile->resident || tile->bytes)
			continue;
		size_t size = digest_tile(maker, tile->address, draft);
		struct rs_digest_tile *kept = rs_table_allocate(size, 1);

		maker->room -= (int64_t)size;
		maker->digest->tiles[i] = kept ? memcpy(kept, draft, size) : NULL;
	}
}

void rs_digest_make(struct rs_digest *digest, const struct rs_heap *heap, size_t jobs)
{
	const struct rs_image *image = heap->subject->image;
	struct maker maker = {
		digest,
		heap,
		{ image->mappings.at[0].range.start,
		  image->mappings.at[image->mappings.count - 1].range.end },
		.room = image->room ? (int64_t)(image->room / ROOM_SHARE) : INT64_MAX,
	};

	digest->tiles = calloc(heap->blocks.tiles.count, sizeof(struct rs_digest_tile *));
	if (!digest->tiles)
		return;
	digest->count = heap->blocks.tiles.count;
	rs_team_run(jobs, digest_tiles, &maker);
}

void rs_digest_free(struct rs_digest *digest)
{
	for (size_t i = 0; i < digest->count; i++)
		rs_table_free(&digest->tiles[i]);
	free(digest->tiles);
	*digest = (struct rs_digest){ 0 };
}
