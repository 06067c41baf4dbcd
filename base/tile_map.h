/* A pointer for each 2 MiB tile of a target's address space, found in two loads. A zeroed map is
 * empty. */
#pragma once

#include "base/array.h"
#include "base/pool.h"
#include "base/util.h"

#define RS_TILE (UINT64_C(1) << RS_TILE_SHIFT)

enum {
	RS_TILE_SHIFT = 21,
	RS_LEAF_SHIFT = 34,
	RS_LEAF_TILES = 1 << (RS_LEAF_SHIFT - RS_TILE_SHIFT),
	RS_ADDRESS_BITS = 56, /* of user space, with five levels of page tables */
};

struct rs_tile_map {
	RS_ARRAY_OF(void **);
	struct rs_pool leaves; /* of which only the pages in use cost anything */
};

/* NULL if nothing was put for the tile. Any word may be given. */
static inline void *rs_tile_map_get(const struct rs_tile_map *map, uint64_t address)
{
	void **leaf =
		address >> RS_LEAF_SHIFT < map->count ? map->at[address >> RS_LEAF_SHIFT] : NULL;

	return leaf ? leaf[(address >> RS_TILE_SHIFT) % RS_LEAF_TILES] : NULL;
}

/* False if memory ran out, or the address is not in user space. */
bool rs_tile_map_put(struct rs_tile_map *map, uint64_t address, void *value);
void rs_tile_map_free(struct rs_tile_map *map);

/* The end of the tile that holds `address`. */
static inline uint64_t rs_tile_end(uint64_t address)
{
	return (address | (RS_TILE - 1)) + 1;
}
