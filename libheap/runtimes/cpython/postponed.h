/* What the threads of a free-threaded build have put off, to spare themselves a lock. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

/* Takes out the blocks whose release is delayed, and fills `py->thread_counts`. It comes before the
 * objects are read. Gives RS_OK, or a negative status with `heap->err` set. */
int rs_py_read_postponed(struct rs_py *py);
