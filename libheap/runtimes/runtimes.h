/* Runtimes that keep their objects in heaps of their own, beside or in place of malloc's. */
#pragma once

#include "libheap/heap.h"

bool rs_program_needs_no_malloc(const struct rs_heap *heap);

/* Adds a note if there are any. Their objects are among the `unsplit_bytes`. */
void rs_heap_note_runtimes(struct rs_heap *heap, uint64_t unsplit_bytes);
