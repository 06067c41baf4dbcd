#include "libheap/runtimes/cpython/counts.h"

#include "libheap/runtimes/cpython/arenas.h"
#include "libheap/runtimes/cpython/object.h"
#include "libheap/runtimes/cpython/wrappers.h"

/* .assume.lost-once. An extension makes the constants of its functions at import, and its compiler
 * drops the variables of those that are never read. There are more, the larger it is. */
enum {
	FEW = 20,
	BYTES_PER_CONSTANT = 8 * RS_KIB,
	BYTES_PER_OTHER = 512 * RS_KIB,
};

/* The child of a fork makes its locks anew, and leaves the old ones since they may be held. */
enum {
	LOCK_SORT = 1,
	LOCK_SIZE = 32,
	MOST_WAITERS = 1024,
	LOCKS_OF_A_FORK = 100,
};

/* A sem_t has its value, the number of its waiters, and 0 for "private". */
static bool is_like_a_lock(const struct rs_heap *heap, struct rs_range block)
{
	uint64_t lock = rs_py_unwrap(heap, block.start);
	uint64_t word = rs_heap_word(heap, lock);
	uint64_t spare = lock == block.start ? RS_WORD : 3 * RS_WORD;

	return block.end - lock - LOCK_SIZE <= spare && (uint32_t)word <= 1 &&
	       word >> 32 < MOST_WAITERS && (uint32_t)rs_heap_word(heap, lock + RS_WORD) == 0;
}

static bool is_in_pool(const struct rs_heap *heap, struct rs_range block, uint64_t pool_size)
{
	struct rs_py_pool pool = rs_py_pool_at(heap, rs_align_down(block.start, pool_size));

	return pool.size == pool_size && pool.block_size == rs_range_size(block);
}

bool rs_py_deals_out(const struct rs_heap *heap, uint64_t start)
{
	struct rs_range block = rs_py_block(heap->runtime_state, start);

	return rs_heap_tag(heap, start) >= 0 || is_in_pool(heap, block, RS_PY_LARGE_POOL) ||
	       is_in_pool(heap, block, RS_PY_SMALL_POOL);
}

/* A link of a list has a counted reference from its neighbour, which is muted. */
static uint64_t muted_references(const struct rs_py_type *type)
{
	for (uint32_t i = 0; i < type->field_count; i++)
		if (type->fields[i].hold == RS_PY_TWIN)
			return 1;
	return 0;
}

struct rs_count rs_py_count_of(const struct rs_heap *heap, uint64_t start)
{
	const struct rs_py *py = heap->runtime_state;
	struct rs_range block = rs_py_block(py, start);
	struct rs_py_object object;

	if (rs_py_object_in(py, block, &object))
		return (struct rs_count){
			.life = object.immortal ? RS_LIFE_EXEMPT : RS_LIFE_COUNTED,
			.references =
				object.count - rs_min(object.count, muted_references(object.type)),
			.sort = object.type->address,
		};
	/* It is dying, perhaps put off by the trashcan, whose list runs through muted words. */
	if (rs_py_header_in(py, block, &object) && !rs_py_read_count(py, &object))
		return (struct rs_count){ .life = RS_LIFE_EXEMPT };
	if (rs_py_deals_out(heap, start))
		return (struct rs_count){ .life = RS_LIFE_PART, .sort = rs_range_size(block) };
	if (is_like_a_lock(heap, block))
		return (struct rs_count){ .life = RS_LIFE_PART, .sort = LOCK_SORT };
	return (struct rs_count){ .life = RS_LIFE_FOREIGN };
}

uint64_t rs_py_allowance_for(const struct rs_heap *heap, uint64_t sort)
{
	const struct rs_modules *modules = heap->subject->modules;
	const struct rs_py_type *type = rs_py_type_at(heap->runtime_state, sort);
	bool is_constant = type && !(type->flags & RS_PY_HEAP_TYPE) &&
			   (type->kind == RS_PY_CODE || type->kind == RS_PY_TUPLE);
	uint64_t bytes = 0;

	if (sort == LOCK_SORT)
		return LOCKS_OF_A_FORK;
	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if (strstr(module->name, ".cpython-") || strstr(module->name, ".abi3."))
			bytes += rs_range_size(module->range);
	}
	return FEW + bytes / (is_constant ? BYTES_PER_CONSTANT : BYTES_PER_OTHER);
}

const char *rs_py_garbage_advice(const struct rs_heap *heap)
{
	const struct rs_py *py = heap->runtime_state;

	for (size_t i = 0; i < py->interpreters.count; i++)
		if ((uint32_t)rs_py_bits(py, py->interpreters.at[i].state.start +
						     py->layout.interpreter_gc +
						     py->layout.gc_enabled) == 0)
			return "The collector is switched off: call gc.enable(), or gc.collect() "
			       "now and then.";
	return "gc.collect() frees it sooner than the next full collection. If it stays, it was "
	       "frozen (call gc.unfreeze()), or an extension's type in the cycle lacks "
	       "tp_traverse.";
}
