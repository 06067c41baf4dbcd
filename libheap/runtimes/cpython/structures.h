/* The table of CPython's own structures. */
#pragma once

#include "libheap/runtimes/cpython/types.h"

extern const struct rs_py_structure rs_py_structures[];
extern const size_t rs_py_structure_count;
