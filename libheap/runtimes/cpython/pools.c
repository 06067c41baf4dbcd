#include "libheap/runtimes/cpython/pools.h"

#include "libheap/allocators/busy.h"
#include "libheap/runtimes/cpython/arenas.h"

static const struct rs_keeper keeper = {
	.name = "pymalloc",
	.unit = "arena",
	.apart = "make those in smaller batches (a generator in place of a "
		 "list), or "
		 "in a child process (multiprocessing)",
};

static const struct rs_release release = {
	.keeper = &keeper,
	.why_not_yet = "pymalloc keeps one empty arena for each interpreter.",
	.advice = "Use fewer interpreters, or start the program with PYTHONMALLOC=malloc.",
};

struct reader {
	struct rs_heap *heap;
	const struct rs_module *module;
	int busy_threads; /* negative until it is needed */
};

/* A bit for each step of a pool. */
struct free_set {
	uint64_t bits[RS_PY_LARGE_POOL / RS_PY_SIZE_STEP / 64];
	uint32_t count;
};

static bool is_free(const struct free_set *set, uint64_t offset)
{
	return set->bits[offset / RS_PY_SIZE_STEP / 64] >> offset / RS_PY_SIZE_STEP % 64 & 1;
}

/* False if the list leaves the pool's blocks, or loops. */
static bool list_free(const struct rs_heap *heap, const struct rs_py_pool *pool,
		      struct free_set *set)
{
	uint64_t first = pool->address + RS_PY_POOL_HEADER;

	/* The block at the frontier joins the list before the frontier moves. */
	for (uint64_t block = pool->first_free; block != 0 && block != pool->frontier;
	     block = rs_heap_word(heap, block)) {
		uint64_t offset = block - pool->address;

		if (block < first || block > pool->frontier ||
		    (uint32_t)(block - first) % (uint32_t)pool->block_size != 0 ||
		    is_free(set, offset))
			return false;
		set->bits[offset / RS_PY_SIZE_STEP / 64] |= UINT64_C(1)
							    << offset / RS_PY_SIZE_STEP % 64;
		set->count++;
	}
	return true;
}

/* Gives 1 if a thread may be inside pymalloc. */
static int is_busy(struct reader *reader)
{
	RS_AUTO_FREE struct rs_addresses words = { 0 };

	if (reader->busy_threads < 0)
		reader->busy_threads = rs_heap_busy_threads(reader->heap, reader->module, &words);
	return reader->busy_threads < 0 ? reader->busy_threads : reader->busy_threads > 0;
}

static int add_blocks(struct rs_heap *heap, const struct rs_py_pool *pool,
		      const struct free_set *set, uint64_t held_from)
{
	for (uint64_t block = pool->address + RS_PY_POOL_HEADER; block < pool->frontier;
	     block += pool->block_size)
		if (!is_free(set, block - pool->address) &&
		    (rs_heap_add(heap, block, pool->block_size) < 0 ||
		     (block >= held_from && rs_heap_hold(heap, block) < 0)))
			return heap->err->code;
	heap->header_bytes += RS_PY_POOL_HEADER;
	return RS_OK;
}

/* A pool's count and its list change one after the other. Meanwhile the block is in a register,
 * unless it is the one that the frontier has just passed. */
static int read_pool(struct reader *reader, const struct rs_py_pool *pool)
{
	struct free_set set = { 0 };
	bool listed = list_free(reader->heap, pool, &set);
	int64_t surplus =
		(int64_t)((pool->frontier - pool->address - RS_PY_POOL_HEADER) / pool->block_size) -
		set.count - pool->used;

	if (listed && surplus == 0)
		return add_blocks(reader->heap, pool, &set, UINT64_MAX);
	int busy = is_busy(reader);

	if (busy < 0)
		return busy;
	if (busy && listed && llabs(surplus) == 1)
		return add_blocks(reader->heap, pool, &set, pool->frontier - pool->block_size);
	rs_heap_fault(reader->heap, pool->address, busy, "the free list of a pool of pymalloc %s",
		      listed ? "does not match its count" : "is broken");
	return add_blocks(reader->heap, pool, &set, 0);
}

/* A pool that cannot be read stays unclaimed, and so is scanned as roots. */
static int read_arena(struct reader *reader, const struct rs_py_arena *arena)
{
	struct rs_heap *heap = reader->heap;
	struct rs_range rest = arena->range;

	for (uint64_t at = arena->pools.start; at < arena->pools.end; at += arena->pool_size) {
		struct rs_py_pool pool = rs_py_pool_at(heap, at);

		if (pool.used == 0)
			continue;
		if (pool.size == arena->pool_size && pool.arena_index == arena->index) {
			if (read_pool(reader, &pool) < 0)
				return heap->err->code;
			continue;
		}
		int busy = is_busy(reader);

		if (busy < 0 || rs_heap_claim(heap, (struct rs_range){ rest.start, at }) < 0)
			return heap->err->code;
		rs_heap_fault(heap, at, busy, "the header of a pool of pymalloc makes no sense");
		rest.start = at + arena->pool_size;
	}
	if (rs_heap_claim(heap, rest) < 0)
		return heap->err->code;
	return rs_heap_add_tract(heap, arena->range, rs_range_size(arena->range), &release);
}

int rs_py_read_pools(struct rs_heap *heap, const struct rs_module *module)
{
	RS_AUTO_FREE struct rs_py_arenas arenas = { 0 };
	struct reader reader = { heap, module, -1 };
	int status = rs_py_find_arenas(&arenas, heap, module);

	rs_array_sort(&arenas, rs_range_compare);
	for (size_t i = 0; status == RS_OK && i < arenas.count; i++) {
		if (i > 0 && arenas.at[i].range.start < arenas.at[i - 1].range.end)
			return rs_heap_refuse_runtime(heap, true,
						      "two arenas of pymalloc overlap; try again");
		rs_heap_displace(heap, arenas.at[i].range);
	}
	for (size_t i = 0; status == RS_OK && i < arenas.count; i++)
		status = read_arena(&reader, &arenas.at[i]);
	rs_ranges_normalise(&heap->claimed);
	return status;
}
