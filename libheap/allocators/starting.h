/* A process that has not been loaded yet only seems to have an allocator that we cannot read. */
#pragma once

#include "libheap/heap.h"

/* Last of all: sets `unreadable`, and asks for another capture, if that is why there is no heap. */
int rs_heap_check_starting(struct rs_heap *heap);
