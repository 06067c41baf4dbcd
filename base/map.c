#include "base/map.h"

/* More buckets than uthash would take, so that most searches end at the first entry. */
#undef HASH_INITIAL_NUM_BUCKETS
#undef HASH_INITIAL_NUM_BUCKETS_LOG2
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_INITIAL_NUM_BUCKETS (1U << HASH_INITIAL_NUM_BUCKETS_LOG2)
#define HASH_INITIAL_NUM_BUCKETS_LOG2 11U
#define HASH_BKT_CAPACITY_THRESH 4U

void *rs_map_add(struct rs_map *map, const void *key, size_t key_size, const void *value,
		 size_t value_size)
{
	struct rs_map_entry *entry = malloc(sizeof *entry + value_size + key_size);

	if (!entry)
		return NULL;
	const void *kept = memcpy(mempcpy(entry->value, value, value_size), key, key_size);

	HASH_ADD_KEYPTR(hh, map->entries, kept, (unsigned)key_size, entry);
	if (entry->hh.tbl)
		return entry->value;
	free(entry);
	return NULL;
}

void rs_map_free(struct rs_map *map)
{
	struct rs_map_entry *entry = map->entries;

	HASH_CLEAR(hh, map->entries);
	for (struct rs_map_entry *next; entry; entry = next) {
		next = entry->hh.next;
		free(entry);
	}
}
