/* The layouts of CPython's structures, for each build that we know. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The offset of a member that this build lacks. */
#define RS_PY_ABSENT UINT64_MAX

/* A negative offset has wrapped around, so it can be added to an address like any other. */
struct rs_py_layout {
	unsigned minor; /* 12 for 3.12 */
	bool free_threaded;
#define OFFSET(name, expression) uint64_t name;
#define DEEP OFFSET
#include "libheap/runtimes/cpython/offsets.h"
#undef DEEP
#undef OFFSET
};

/* False if there is none for that build. */
bool rs_py_layout_of(unsigned minor, bool free_threaded, struct rs_py_layout *layout);
