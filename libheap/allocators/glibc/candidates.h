/* Telling mapped chunks from pages that only begin as one does. */
#pragma once

#include "libheap/allocators/glibc/glibc.h"

struct candidate {
	struct rs_range range; /* its mapping */
	uint64_t chunk;
	unsigned evidence;
	bool chosen;
};

struct candidates {
	RS_ARRAY_OF(struct candidate); /* by start; they may overlap */
};

/* What all copies of the library have counted. */
struct mapped_count {
	bool known;
	bool changing; /* a thread may be between a system call and its bookkeeping */
	uint64_t chunks;
	uint64_t bytes;
};

/* Chooses disjoint ones, and notes it if they are not those counted. False if memory ran out. */
bool rs_glibc_choose(struct rs_heap *heap, struct candidates *candidates,
		     struct mapped_count counted);
