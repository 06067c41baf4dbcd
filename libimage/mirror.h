/* Where an image of all memory keeps its pages: each tile of the process that has any lies in a
 * frame of ours, with the same layout. So any word is found without a search. In a streamed
 * image, a tile with any page in the store has no frame, and is read through the pager. */
#pragma once

#include <string.h>

#include "base/pool.h"
#include "base/tile_map.h"
#include "libimage/pager.h"

struct rs_mirror {
	struct rs_tile_map frames;
	struct rs_pool dense; /* huge pages, for tiles that are nearly full */
	struct rs_pool sparse;
	struct rs_pager *pager; /* or NULL */
};

/* Appends the extents of `outline` to `placed`, the present ones with room for their bytes. False
 * if memory ran out. */
bool rs_mirror_place(struct rs_mirror *mirror, const struct rs_memory *outline,
		     struct rs_memory *placed);
/* What huge pages would add to the present bytes of `outline`. */
uint64_t rs_mirror_waste(const struct rs_memory *outline);
void rs_mirror_free(struct rs_mirror *mirror);

/* Valid to the end of the tile; NULL if that has no frame. Pages that are not present read as
 * zeroes here, so ask the image's memory before taking a zero for a fact. */
static inline const uint8_t *rs_mirror_at(const struct rs_mirror *mirror, uint64_t address)
{
	const uint8_t *frame = rs_tile_map_get(&mirror->frames, address);

	return frame ? frame + address % RS_TILE : NULL;
}

/* Copies a part of one tile, with zeroes for the pages that are not present. */
void rs_mirror_read(const struct rs_mirror *mirror, uint64_t address, void *into, size_t length);

/* Whether the tile that holds `address` has any page. */
static inline bool rs_mirror_has(const struct rs_mirror *mirror, uint64_t address)
{
	return rs_tile_map_get(&mirror->frames, address) ||
	       (mirror->pager && rs_pager_has_tile(mirror->pager, address));
}

/* The aligned word that holds `address`, or 0. Any word may be given. */
static inline uint64_t rs_mirror_word(const struct rs_mirror *mirror, uint64_t address)
{
	const uint8_t *bytes = rs_mirror_at(mirror, rs_align_down(address, sizeof address));
	uint64_t word = 0;

	if (bytes)
		memcpy(&word, bytes, sizeof word);
	else if (mirror->pager)
		word = rs_pager_word(mirror->pager, rs_align_down(address, sizeof address));
	return word;
}
