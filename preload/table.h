/* The table of births. Nothing here takes a lock, so it serves signal handlers and forks too. */
#pragma once

#include <stddef.h>

#include "protocol/birth_table.h"

/* How much of the stack is wiped after the usual work and the allocator's, and after any other. */
enum {
	USUAL_STACK = 832,
	MOST_STACK = 1536
};

extern struct rs_birth_table table;

#define LOAD(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
/* Otherwise `*expected` gets what is there. */
#define SWAP_IF(place, expected, value)                                              \
	__atomic_compare_exchange_n(place, expected, value, false, __ATOMIC_ACQ_REL, \
				    __ATOMIC_ACQUIRE)

static inline void *table_record(uint32_t name)
{
	return (void *)(uintptr_t)(table.chunks[name / RS_TABLE_CHUNK_UNITS] +
				   name % RS_TABLE_CHUNK_UNITS * RS_TABLE_UNIT);
}

/* The even name of a zeroed record, or 0. */
uint32_t table_add(size_t size);

/* The block's place in a leaf; NULL if there is no such leaf. */
static inline uint32_t *table_find(const void *block)
{
	uint32_t *place = &table.root[rs_table_index((uintptr_t)block, 0)];

	for (unsigned level = 1; level < RS_TABLE_LEVELS; level++) {
		uint32_t below = LOAD(place);

		if (below == 0)
			return NULL;
		place = (uint32_t *)table_record(below) + rs_table_index((uintptr_t)block, level);
	}
	return place;
}

/* Likewise, but makes the leaf if there is memory. */
uint32_t *table_make(const void *block);

/* Gives `result`, and leaves no copy of an address below the caller's frame or in a scratch
 * register, where it might hide a leak. As a tail call, it wipes that frame too. */
void *wipe(void *result, size_t stack_bytes);
