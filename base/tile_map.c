#include "base/tile_map.h"

bool rs_tile_map_put(struct rs_tile_map *map, uint64_t address, void *value)
{
	size_t index = address >> RS_LEAF_SHIFT;

	if (address >> RS_ADDRESS_BITS != 0)
		return false;
	while (map->count <= index)
		if (!rs_array_push(map, NULL))
			return false;
	if (!map->at[index])
		map->at[index] = rs_pool_take(&map->leaves, RS_LEAF_TILES * sizeof(void *));
	if (!map->at[index])
		return false;
	map->at[index][(address >> RS_TILE_SHIFT) % RS_LEAF_TILES] = value;
	return true;
}

void rs_tile_map_free(struct rs_tile_map *map)
{
	rs_pool_free(&map->leaves);
	rs_array_free(map);
}
