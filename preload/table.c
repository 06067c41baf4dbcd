#include "preload/table.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "base/util.h"

struct rs_birth_table table;

static uint64_t used_units = 2;

static bool map_chunk(uint64_t *chunk)
{
	uint64_t none = 0;

	if (LOAD(chunk) != 0)
		return true;
	long start =
		rs_raw_call(SYS_mmap, (long[6]){ 0, RS_TABLE_CHUNK, PROT_READ | PROT_WRITE,
						 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1 });

	if (start < 0)
		return false;
	if (!SWAP_IF(chunk, &none, (uint64_t)start))
		rs_raw_call(SYS_munmap, (long[6]){ start, RS_TABLE_CHUNK });
	return true;
}

uint32_t table_add(size_t size)
{
	uint64_t units = rs_align_up(size, 2 * RS_TABLE_UNIT) / RS_TABLE_UNIT;

	while (!LOAD(&table.full)) {
		uint64_t name = __atomic_fetch_add(&used_units, units, __ATOMIC_RELAXED);
		uint64_t chunk = name / RS_TABLE_CHUNK_UNITS;

		if (chunk >= RS_TABLE_CHUNKS || !map_chunk(&table.chunks[chunk]))
			STORE(&table.full, true);
		else if ((name + units - 1) / RS_TABLE_CHUNK_UNITS == chunk)
			return (uint32_t)name;
	}
	return 0;
}

uint32_t *table_make(const void *block)
{
	uint32_t *place = &table.root[rs_table_index((uintptr_t)block, 0)];

	for (unsigned level = 1; level < RS_TABLE_LEVELS; level++) {
		uint32_t none = 0;

		if (LOAD(place) == 0)
			SWAP_IF(place, &none, table_add(sizeof table.root));
		if (LOAD(place) == 0)
			return NULL;
		place = (uint32_t *)table_record(LOAD(place)) +
			rs_table_index((uintptr_t)block, level);
	}
	return place;
}

__attribute__((naked)) void *wipe(__attribute__((unused)) void *result,
				  __attribute__((unused)) size_t stack_bytes)
{
	RS_WIPE_AND_RETURN();
}
