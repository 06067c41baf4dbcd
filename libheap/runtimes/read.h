/* Reading a heap, where allocators and runtimes meet. */
#pragma once

#include "libheap/heap.h"

/* Reads the heap of an image of all memory. Fails only for lack of memory: an unknown allocator
 * is left in `unreadable`. Free the heap after a failure too. */
int rs_heap_read(struct rs_heap *heap, struct rs_subject *subject, struct rs_error *err);
