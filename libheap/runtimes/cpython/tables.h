/* The interpreter's tables that point to objects without keeping them. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

/* Mutes its caches and the heads of its collector's lists, and sets `interned`. Gives RS_OK, or a
 * negative status with `heap->err` set. */
int rs_py_read_tables(const struct rs_py *py, struct rs_py_interpreter *interpreter);

/* Whether a neighbour in one of the collector's lists points back at this head. */
bool rs_py_is_linked(const struct rs_py *py, uint64_t head);
