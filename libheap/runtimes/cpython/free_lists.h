/* The dead objects that CPython keeps for its next requests. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

/* Takes them out of the heap's blocks. `state` is an interpreter's, or if free-threaded a thread's.
 * Gives RS_OK, or a negative status with `heap->err` set. */
int rs_py_take_free_lists(const struct rs_py *py, uint64_t state);

/* How far a patch release may have moved a deep offset. */
#define RS_PY_LARGEST_SHIFT 1024

/* 0, 8, -8, 16, -16 and so on. */
static inline int64_t rs_py_next_shift(int64_t shift)
{
	return shift > 0 ? -shift : (int64_t)RS_WORD - shift;
}
