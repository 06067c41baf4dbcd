/* Which frame each slot of a thread's stacks belongs to. */
#pragma once

#include "libscan/stacks.h"

struct rs_slot_owner {
	struct rs_range range;
	int32_t frame;
	const char *saved_register; /* or "" */
};

struct rs_slot_owners {
	RS_ARRAY_OF(struct rs_slot_owner);
};

struct rs_slot_map {
	struct rs_slot_owners frames;
	struct rs_slot_owners saves;
};

/* Replaces the map. False if memory ran out. */
bool rs_slot_map_build(struct rs_slot_map *map, const struct rs_frames *frames,
		       const struct rs_stacks *stacks);

/* For a saved register, the frame whose value it is and not the one that saved it. Or NULL. */
const struct rs_slot_owner *rs_slot_map_find(const struct rs_slot_map *map, uint64_t slot);

void rs_slot_map_free(struct rs_slot_map *map);
