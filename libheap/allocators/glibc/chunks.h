/* Walking one run of chunks, from its first to the top chunk or the fenceposts that end it. */
#pragma once

#include "libheap/allocators/glibc/glibc.h"

struct run {
	uint64_t first;
	uint64_t limit; /* no chunk reaches beyond */
	uint64_t top;   /* the arena's top chunk, which may be in another run */
	bool main;      /* of the main arena */

	uint64_t end; /* of the run; after a fault, the chunk that has it */
	uint64_t free_chunks;
	const char *fault; /* or NULL */
};

/* With `heap_to_fill` NULL, only finds out whether there is such a run. */
int rs_glibc_walk_run(const struct rs_heap *heap, struct run *run, struct rs_heap *heap_to_fill);
