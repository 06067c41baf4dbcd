/* pymalloc's arenas, of all interpreters. Each is cut into pools, and a pool into blocks of one
 * size (docs/internals/python.md). */
#pragma once

#include "libheap/runtimes/runtime.h"

#define RS_PY_POOL_HEADER UINT64_C(48)
#define RS_PY_SIZE_STEP UINT64_C(16)
#define RS_PY_LARGE_POOL (16 * RS_KIB)
#define RS_PY_SMALL_POOL (4 * RS_KIB) /* of a build without the radix tree */

struct rs_py_pool {
	uint64_t address;
	uint64_t size; /* of itself; 0 if its header makes no sense */
	uint64_t block_size;
	uint64_t first_free;
	uint64_t frontier; /* no block from here on has been handed out */
	uint32_t used;
	uint32_t arena_index;
};

struct rs_py_pool rs_py_pool_at(const struct rs_heap *heap, uint64_t address);

struct rs_py_arena {
	struct rs_range range;
	struct rs_range pools; /* those that have been used */
	uint64_t pool_size;
	uint32_t index; /* in its table */
};

struct rs_py_arenas {
	RS_ARRAY_OF(struct rs_py_arena);
};

/* Finds none if the interpreter uses another allocator. Gives a status as a runtime's `read`. */
int rs_py_find_arenas(struct rs_py_arenas *arenas, struct rs_heap *heap,
		      const struct rs_module *module);
