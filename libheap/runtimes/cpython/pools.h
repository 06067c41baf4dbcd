/* The blocks in pymalloc's pools: objects, and what PyMem_Malloc gives for small requests. */
#pragma once

#include "libheap/runtimes/runtime.h"

/* Claims the arenas, and adds the blocks that are in use. Gives a status as a runtime's `read`. */
int rs_py_read_pools(struct rs_heap *heap, const struct rs_module *module);
