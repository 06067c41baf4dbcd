/* Runtimes that keep their objects in heaps of their own, beside or in place of malloc's. */
#pragma once

#include "libheap/heap.h"

/* As an allocator's name: the process has no malloc, and needs none. */
#define RS_NO_ALLOCATOR "none"

bool rs_module_is_go(const struct rs_heap *heap, const struct rs_module *module);

/* Adds a note if there are any. Their objects are among the `unsplit_bytes`. */
void rs_heap_note_runtimes(struct rs_heap *heap, uint64_t unsplit_bytes);
