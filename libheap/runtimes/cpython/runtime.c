/* CPython's parts, in the order in which they read (docs/internals/python.md). */
#include "libheap/runtimes/cpython/pools.h"
#include "libheap/runtimes/cpython/wrappers.h"

static int read_heap(struct rs_heap *heap, const struct rs_module *module)
{
	int status = rs_py_read_pools(heap, module);

	return status < 0 ? status : rs_py_read_wrappers(heap);
}

const struct rs_runtime rs_cpython_runtime = {
	.name = "CPython",
	.libraries = { "libpython" },
	.symbol = "PyObject_Malloc",
	.read = read_heap,
};
