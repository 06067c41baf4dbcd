/* Threads that may have been stopped inside an allocator, or in something that it has called.
 * Stripped code does not tell which function they are in, so all of the allocator's module counts.
 */
#pragma once

#include "libheap/heap.h"

/* Gives how many such threads there are, or a negative status. Appends to `words` what they are
 * working with: their registers and youngest frames. */
int rs_heap_busy_threads(struct rs_heap *heap, const struct rs_module *allocator,
			 struct rs_addresses *words);
/* The same, with `depth` bytes of the allocator's frames. Also appends their thread pointers,
 * unless that is NULL. */
int rs_heap_list_busy_threads(struct rs_heap *heap, const struct rs_module *allocator,
			      uint64_t depth, struct rs_addresses *words,
			      struct rs_addresses *thread_pointers);

/* Whether the module is a library that does nothing but allocate. */
bool rs_heap_is_allocator_alone(const struct rs_heap *heap, const struct rs_module *module);
