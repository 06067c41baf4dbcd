/* What Python's reference counts say of a block that no root reaches. These are hooks of the
 * runtime. */
#pragma once

#include "libheap/runtimes/runtime.h"

#define RS_PY_LEAK_ADVICE                                                                         \
	"A Py_DECREF is missing in native code. Find the extension or embedding code that makes " \
	"or is given these, and drop each new reference on every path: PyList_Append, "           \
	"PyDict_SetItem, PyTuple_Pack and Py_BuildValue(\"O\") take references of their own."

bool rs_py_deals_out(const struct rs_heap *heap, uint64_t start);
struct rs_count rs_py_count_of(const struct rs_heap *heap, uint64_t start);
uint64_t rs_py_allowance_for(const struct rs_heap *heap, uint64_t sort);
const char *rs_py_garbage_advice(const struct rs_heap *heap);
