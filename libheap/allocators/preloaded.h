/* The library that `leaks --stacks` preloads, and its table (protocol/birth_table.h). */
#pragma once

#include "libheap/heap.h"

/* Before any allocator is read: sets `heap->birth_table`, and keeps the library's memory from being
 * taken for roots or blocks. Gives RS_OK, or a negative status with `heap->err` set. */
int rs_heap_claim_preloaded(struct rs_heap *heap);

/* The module whose malloc serves the program, be it through that library; or NULL. */
const struct rs_module *rs_heap_malloc_definer(const struct rs_heap *heap);
