/* Since 3.11 a thread's frames lie in chunks that it maps. Those are roots, like any mapping. */
#pragma once

#include "libheap/runtimes/cpython/chain.h"
#include "libheap/runtimes/cpython/frames.h"

/* The frame at `index` of a chain. */
bool rs_py_running_frame(const struct rs_py *py, const struct rs_py_chain *chain, size_t index,
			 struct rs_py_frame *frame);

/* After rs_py_read_objects(), mutes what is known to be stale in them. Gives RS_OK, or a negative
 * status with `heap->err` set. */
int rs_py_read_data_stacks(const struct rs_py *py);
