#include "libheap/runtimes/cpython/counts.h"

#include "libheap/runtimes/cpython/arenas.h"
#include "libheap/runtimes/cpython/object.h"

static bool is_in_pool(const struct rs_heap *heap, struct rs_range block, uint64_t pool_size)
{
	struct rs_py_pool pool = rs_py_pool_at(heap, rs_align_down(block.start, pool_size));

	return pool.size == pool_size && pool.block_size == rs_range_size(block);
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
	if (rs_heap_tag(heap, start) >= 0 || is_in_pool(heap, block, RS_PY_LARGE_POOL) ||
	    is_in_pool(heap, block, RS_PY_SMALL_POOL))
		return (struct rs_count){ .life = RS_LIFE_PART, .sort = rs_range_size(block) };
	return (struct rs_count){ .life = RS_LIFE_FOREIGN };
}

const char *rs_py_garbage_advice(const struct rs_heap *heap)
{
	const struct rs_py *py = heap->runtime_state;

	for (size_t i = 0; i < py->interpreters.count; i++)
		if ((uint32_t)rs_py_bits(py, py->interpreters.at[i].state.start +
						     py->layout.interpreter_gc +
						     py->layout.gc_enabled) == 0)
			return "The collector is switched off: call gc.enable(), or gc.collect() "
			       "now "
			       "and then.";
	return "gc.collect() frees it sooner than the next full collection. If it stays, it was "
	       "frozen (call gc.unfreeze()), or an extension's type in the cycle lacks "
	       "tp_traverse.";
}
