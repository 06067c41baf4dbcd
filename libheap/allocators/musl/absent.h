/* For a process in which no reader has found a heap. */
#pragma once

#include "libheap/heap.h"

/* If it runs on musl, says why in `heap->unreadable` and gives true. */
bool rs_musl_explain_absence(struct rs_heap *heap);
