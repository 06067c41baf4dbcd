#include "libimage/mirror.h"

/* A huge page then wastes at most an eighth of itself. */
#define DENSE_BYTES (RS_TILE - RS_TILE / 8)

/* `first` is the first extent with a present page in the tile. */
static uint8_t *frame_for(struct rs_mirror *mirror, const struct rs_memory *outline, size_t first,
			  uint64_t address)
{
	struct rs_range tile = { rs_align_down(address, RS_TILE), rs_tile_end(address) };
	uint8_t *frame = rs_tile_map_get(&mirror->frames, address);
	uint64_t present = 0;

	if (frame)
		return frame;
	for (size_t i = first; i < outline->count && outline->at[i].range.start < tile.end; i++)
		if (outline->at[i].content == RS_PRESENT)
			present += rs_range_size(rs_range_overlap(tile, outline->at[i].range));
	mirror->dense.huge = true;
	frame = rs_pool_take(present >= DENSE_BYTES ? &mirror->dense : &mirror->sparse, RS_TILE);
	return frame && rs_tile_map_put(&mirror->frames, address, frame) ? frame : NULL;
}

bool rs_mirror_place(struct rs_mirror *mirror, const struct rs_memory *outline,
		     struct rs_memory *placed)
{
	for (size_t i = 0; i < outline->count; i++) {
		struct rs_range rest = outline->at[i].range;

		if (outline->at[i].content != RS_PRESENT) {
			if (!rs_memory_add(placed, outline->at[i]))
				return false;
			continue;
		}
		while (rest.start < rest.end) {
			struct rs_range piece = { rest.start,
						  rs_min(rest.end, rs_tile_end(rest.start)) };
			uint8_t *frame = frame_for(mirror, outline, i, piece.start);

			if (!frame ||
			    !rs_memory_add(placed,
					   (struct rs_extent){ piece, RS_PRESENT,
							       frame + piece.start % RS_TILE }))
				return false;
			rest.start = piece.end;
		}
	}
	return true;
}

uint64_t rs_mirror_waste(const struct rs_memory *outline)
{
	uint64_t waste = 0;
	uint64_t at = 0;

	for (size_t i = 0; i < outline->count; i++) {
		const struct rs_extent *extent = &outline->at[i];

		at = rs_max(at, rs_align_down(extent->range.start, RS_TILE));
		for (; extent->content == RS_PRESENT && at < extent->range.end; at += RS_TILE) {
			uint64_t present = rs_memory_present_in(
				outline, (struct rs_range){ at, at + RS_TILE });

			waste += present >= DENSE_BYTES ? RS_TILE - present : 0;
		}
	}
	return waste;
}

void rs_mirror_read(const struct rs_mirror *mirror, uint64_t address, void *into, size_t length)
{
	const uint8_t *bytes = rs_mirror_at(mirror, address);

	if (bytes)
		memcpy(into, bytes, length);
	else if (rs_mirror_has(mirror, address))
		rs_pager_read(mirror->pager, address, into, length);
	else
		memset(into, 0, length);
}

void rs_mirror_free(struct rs_mirror *mirror)
{
	rs_tile_map_free(&mirror->frames);
	rs_pool_free(&mirror->dense);
	rs_pool_free(&mirror->sparse);
	rs_pager_close(mirror->pager);
	mirror->pager = NULL;
}
