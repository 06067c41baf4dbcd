/* The containers that a running thread may be in the middle of changing. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

/* After rs_py_read_objects(). Makes every word of their buffers an edge again. Gives RS_OK, or a
 * negative status with the heap's `err` set. */
int rs_py_unmute_changing(const struct rs_py *py);
