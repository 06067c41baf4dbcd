/* CPython's parts, in the order in which they read (docs/internals/python.md). */
#include "libheap/runtimes/cpython/calls.h"
#include "libheap/runtimes/cpython/changing.h"
#include "libheap/runtimes/cpython/counts.h"
#include "libheap/runtimes/cpython/data_stacks.h"
#include "libheap/runtimes/cpython/interpreter.h"
#include "libheap/runtimes/cpython/names.h"
#include "libheap/runtimes/cpython/object.h"
#include "libheap/runtimes/cpython/objects.h"
#include "libheap/runtimes/cpython/pools.h"
#include "libheap/runtimes/cpython/wrappers.h"

static void free_state(void *state)
{
	rs_py_close(state);
	free(state);
}

/* Python 3.12 and 3.13 never free their immortal strings, but do free the table of them as they
 * end.
 */
static int hold_immortal_strings(const struct rs_py *py, struct rs_heap *heap)
{
	struct rs_block_walk walk = { .blocks = &heap->blocks };

	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		struct rs_py_object object = { .address = start };

		if (rs_py_is(py, start, RS_PY_IS_STR) && rs_py_read_count(py, &object) &&
		    object.immortal && rs_heap_hold(heap, start) < 0)
			return heap->err->code;
	}
	return RS_RUNTIME_IDLE;
}

/* The heap's `runtime_state` is a struct rs_py. */
static int read_heap(struct rs_heap *heap, const struct rs_module *module)
{
	struct rs_py *py = heap->runtime_state = calloc(1, sizeof *py);

	if (!py)
		return rs_fail_memory(heap->err);
	if (rs_py_open(py, heap, module) < 0)
		return heap->err->code;
	if (py->interpreters.count == 0)
		return hold_immortal_strings(py, heap);
	if (rs_py_read_pools(heap, module) < 0)
		return heap->err->code;
	if (!rs_blocks_seal(&heap->blocks))
		return rs_heap_refuse_runtime(heap, false, "there are too many to number");
	if (rs_py_read_objects(py) < 0 || rs_py_read_data_stacks(py) < 0 ||
	    rs_py_unmute_changing(py) < 0)
		return heap->err->code;
	return rs_py_read_wrappers(heap);
}

static bool find_owners(struct rs_owners *owners, struct rs_heap *heap, struct rs_types *types)
{
	return rs_py_find_variables(owners, heap) && rs_py_find_locals(owners, heap, types->states);
}

const struct rs_runtime rs_cpython_runtime = {
	.name = "CPython",
	.libraries = { "libpython" },
	.symbol = "PyObject_Malloc",
	.state = "_PyRuntime",
	.unwatched =
		"makes objects of up to 512 bytes without it, or all if it is free-threaded; to "
		"sample them in a build with the GIL, start it with PYTHONMALLOC=malloc",
	.interpreter = &rs_py_calls,
	.read = read_heap,
	.free = free_state,
	.find_owners = find_owners,
	.naming = &rs_py_names,
	.deals_out = rs_py_deals_out,
	.count_of = rs_py_count_of,
	.allowance_for = rs_py_allowance_for,
	.leak_advice = RS_PY_LEAK_ADVICE,
	.garbage_advice = rs_py_garbage_advice,
};
