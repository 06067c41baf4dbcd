/* Threads that may have been stopped inside an allocator. Stripped code does not tell which
 * function they are in, so every running thread in the allocator's module counts. */
#pragma once

#include "libheap/heap.h"

/* Gives how many such threads there are, or a negative status. Appends to `words` what they are
 * working with: their registers and youngest frames. */
int rs_heap_busy_threads(struct rs_heap *heap, const struct rs_module *allocator,
			 struct rs_addresses *words);
/* The same for one thread, with `depth` bytes of its frames. */
int rs_heap_busy_thread(struct rs_heap *heap, const struct rs_module *allocator,
			const struct rs_thread *thread, uint64_t depth, struct rs_addresses *words);
