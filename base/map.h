/* A hash map from bytes to bytes, over uthash. A zeroed map is empty. It keeps copies of keys and
 * values, which never move. A key must have no padding. */
#pragma once

#include <string.h>

#include "base/util.h"

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = rs_map_hash(key, size))
#include <uthash.h>

struct rs_map_entry {
	UT_hash_handle hh;
	uint64_t value[]; /* and then the key */
};

struct rs_map {
	struct rs_map_entry *entries;
};

/* uthash's own go byte by byte, and some maps are asked once for each block of a heap. */
static inline unsigned rs_map_hash(const void *key, size_t size)
{
	const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = 0;

	for (size_t at = 0; at < size; at += sizeof hash) {
		uint64_t word = 0;

		memcpy(&word, (const char *)key + at, rs_min(size - at, sizeof word));
		hash = (hash ^ word) * odd;
		hash ^= hash >> 32;
	}
	return (unsigned)(hash * odd >> 32);
}

/* The key's value, or NULL. Inlined, a key of constant size takes no loop and no call. */
__attribute__((always_inline)) static inline void *rs_map_find(const struct rs_map *map,
							       const void *key, size_t key_size)
{
	struct rs_map_entry *entry;

	HASH_FIND(hh, map->entries, key, key_size, entry);
	return entry ? entry->value : NULL;
}

static inline size_t rs_map_count(const struct rs_map *map)
{
	return HASH_COUNT(map->entries);
}

/* For a key that is not there yet. Gives the copy of the value, or NULL if memory ran out. */
void *rs_map_add(struct rs_map *map, const void *key, size_t key_size, const void *value,
		 size_t value_size);
void rs_map_free(struct rs_map *map);
