/* No symbol names a table of arenas, and where its pointer lies differs between versions and
 * builds. So it is known by its contents, which the pools that it leads to must bear out. */
#include "libheap/runtimes/cpython/arenas.h"

#include <inttypes.h>

#include "libheap/runtimes/cpython/wrappers.h"
#include "libheap/words.h"

/* .assume.pymalloc: struct pool_header and struct arena_object, the same from 3.10 to 3.14. */
enum {
	POOL_USED = 0,
	POOL_FIRST_FREE = 8,
	POOL_ARENA_INDEX = 32,
	POOL_SIZE_CLASS = 36,
	POOL_NEXT_OFFSET = 40,
	POOL_LAST_OFFSET = 44,
	SIZE_CLASSES = 32,

	ARENA_ADDRESS = 0,
	ARENA_NEXT_POOL = 8,
	ARENA_FREE_POOLS = 16,
	ARENA_POOLS = 20,
	ARENA_ENTRY = 48,
	LEAST_ENTRIES = 16,
};

/* A subinterpreter's state is in a block with the root of its radix tree, and near the start. */
#define LEAST_STATE (256 * RS_KIB)
#define STATE_DEPTH (8 * RS_KIB)

static uint32_t half_word(const struct rs_heap *heap, uint64_t address)
{
	return (uint32_t)rs_heap_bits(heap, address);
}

struct rs_py_pool rs_py_pool_at(const struct rs_heap *heap, uint64_t address)
{
	uint64_t size_class = half_word(heap, address + POOL_SIZE_CLASS);
	uint64_t next = half_word(heap, address + POOL_NEXT_OFFSET);
	struct rs_py_pool pool = { .address = address,
				   .block_size = (size_class + 1) * RS_PY_SIZE_STEP,
				   .first_free = rs_heap_word(heap, address + POOL_FIRST_FREE),
				   .frontier = address + next,
				   .used = half_word(heap, address + POOL_USED),
				   .arena_index = half_word(heap, address + POOL_ARENA_INDEX) };
	uint64_t size = half_word(heap, address + POOL_LAST_OFFSET) + pool.block_size;

	if (size_class < SIZE_CLASSES && (size == RS_PY_LARGE_POOL || size == RS_PY_SMALL_POOL) &&
	    address % size == 0 && next > RS_PY_POOL_HEADER && next <= size &&
	    (next - RS_PY_POOL_HEADER) % pool.block_size == 0)
		pool.size = size;
	return pool;
}

/* Its range is empty if the entry does not describe an arena with pools of that size. */
static struct rs_py_arena arena_at(const struct rs_heap *heap, uint64_t table, uint32_t index,
				   uint64_t pool_size)
{
	uint64_t entry = table + (uint64_t)index * ARENA_ENTRY;
	uint64_t address = rs_heap_word(heap, entry + ARENA_ADDRESS);
	uint64_t size =
		(half_word(heap, entry + ARENA_POOLS) + (address % pool_size != 0)) * pool_size;
	struct rs_py_arena arena = { { address, address + size },
				     { rs_align_up(address, pool_size),
				       rs_heap_word(heap, entry + ARENA_NEXT_POOL) },
				     pool_size,
				     index };
	bool sound = (size == RS_MIB || size == 256 * RS_KIB) && address % RS_WORD == 0 &&
		     arena.pools.end % pool_size == 0 && arena.pools.start <= arena.pools.end &&
		     arena.pools.end <= arena.range.end && rs_heap_is_mapped(heap, arena.range);

	return sound ? arena : (struct rs_py_arena){ 0 };
}

/* Entries come into use in order, and keep this number ever after. */
static bool is_pool_count(uint32_t pools)
{
	return pools == 63 || pools == 64 || pools == 255 || pools == 256;
}

/* That of the first arena whose first pool names it; 0 if this is no table. */
static uint64_t pool_size_of(const struct rs_heap *heap, uint64_t table, uint32_t entries)
{
	for (uint32_t i = 0; i < entries; i++) {
		uint64_t entry = table + (uint64_t)i * ARENA_ENTRY;
		uint64_t address = rs_heap_word(heap, entry + ARENA_ADDRESS);

		if (!is_pool_count(half_word(heap, entry + ARENA_POOLS)))
			return 0;
		for (uint64_t size = RS_PY_SMALL_POOL; address != 0 && size <= RS_PY_LARGE_POOL;
		     size *= RS_PY_LARGE_POOL / RS_PY_SMALL_POOL) {
			struct rs_py_pool pool = rs_py_pool_at(heap, rs_align_up(address, size));

			if (pool.size == size && pool.arena_index == i &&
			    arena_at(heap, table, i, size).range.end != 0)
				return size;
		}
	}
	return 0;
}

static int read_table(struct rs_py_arenas *arenas, struct rs_heap *heap, uint64_t table,
		      uint32_t entries, uint64_t pool_size)
{
	for (uint32_t i = 0; i < entries; i++) {
		uint64_t entry = table + (uint64_t)i * ARENA_ENTRY;

		if (rs_heap_word(heap, entry + ARENA_ADDRESS) == 0)
			continue;
		struct rs_py_arena arena = arena_at(heap, table, i, pool_size);

		/* An empty one is unmapped before its entry is cleared. */
		if (arena.range.end == 0 && half_word(heap, entry + ARENA_FREE_POOLS) ==
						    half_word(heap, entry + ARENA_POOLS))
			continue;
		if (arena.range.end == 0)
			return rs_heap_refuse_runtime(
				heap, true,
				"pymalloc's record of an arena at 0x%" PRIx64
				" makes no sense; try again: if the address stays, it is corrupt",
				entry);
		if (!rs_array_push(arenas, arena))
			return rs_fail_memory(heap->err);
	}
	/* Entries that were never used hold what the block held before. */
	return rs_heap_mute(heap,
			    (struct rs_range){ table, table + (uint64_t)entries * ARENA_ENTRY });
}

static int consider(struct rs_py_arenas *arenas, struct rs_heap *heap, uint64_t word)
{
	uint64_t start = rs_blocks_find(&heap->blocks, word);

	/* A table that has been read is muted. */
	if (start == 0 || !is_pool_count(half_word(heap, word + ARENA_POOLS)) ||
	    rs_py_unwrap(heap, start) != word ||
	    rs_tile_is_muted(rs_blocks_tile(&heap->blocks, word), word))
		return RS_OK;
	uint64_t room = (rs_blocks_range(&heap->blocks, start).end - word) / ARENA_ENTRY;

	if (room < LEAST_ENTRIES || room > UINT32_MAX)
		return RS_OK;
	uint32_t entries = UINT32_C(1) << (63 - __builtin_clzll(room)); /* it grows by doubling */
	uint64_t pool_size = pool_size_of(heap, word, entries);

	return pool_size != 0 ? read_table(arenas, heap, word, entries, pool_size) : RS_OK;
}

static int search(struct rs_py_arenas *arenas, struct rs_heap *heap, struct rs_range range)
{
	int status = RS_OK;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, range);
	     status == RS_OK && rs_word_walk_next(&walk);)
		status = consider(arenas, heap, walk.word);
	return status;
}

/* A pool in use that lies in no allocator's memory, or 0. */
static uint64_t find_stray_pool(const struct rs_heap *heap)
{
	const struct rs_image *image = heap->subject->image;

	for (size_t i = 0; i < image->mappings.count; i++) {
		struct rs_range rest = image->mappings.at[i].range;

		for (struct rs_extent run; rs_mapping_is_anonymous(&image->mappings.at[i]) &&
					   rs_memory_next(&image->memory, &rest, &run);)
			for (uint64_t at = rs_align_up(run.range.start, RS_PY_LARGE_POOL);
			     run.content == RS_PRESENT && at < run.range.end;
			     at += RS_PY_LARGE_POOL)
				if (!rs_ranges_hold(&heap->claimed, at) &&
				    rs_py_pool_at(heap, at).size != 0)
					return at;
	}
	return 0;
}

int rs_py_find_arenas(struct rs_py_arenas *arenas, struct rs_heap *heap,
		      const struct rs_module *module)
{
	struct rs_block_walk walk = { .blocks = &heap->blocks };
	int status = search(arenas, heap, module->data);

	if (status == RS_OK && arenas->count == 0) {
		uint64_t stray = find_stray_pool(heap);

		/* It may be on its way through realloc. */
		return stray == 0
			       ? RS_OK
			       : rs_heap_refuse_runtime(
					 heap, true,
					 "pymalloc has a pool at 0x%" PRIx64
					 ", but its table of arenas was not found; try again, or "
					 "start the program with PYTHONMALLOC=malloc",
					 stray);
	}
	for (uint64_t start = rs_block_walk_next(&walk), next; status == RS_OK && start != 0;
	     start = next) {
		next = rs_block_walk_next(&walk);
		if (next - start >= LEAST_STATE &&
		    rs_blocks_size(&heap->blocks, start) >= LEAST_STATE)
			status = search(arenas, heap,
					(struct rs_range){ start, start + STATE_DEPTH });
	}
	return status;
}
