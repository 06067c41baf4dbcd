/* Allocators that no reader has read. Their heaps must never pass for free of leaks. */
#pragma once

#include "libheap/heap.h"

/* After all readers: sets `unreadable`, or adds a note, if the process has such an allocator.
 * With `needs_no_malloc`, a process that has none at all is in order. */
void rs_heap_check_foreign(struct rs_heap *heap, bool needs_no_malloc);
