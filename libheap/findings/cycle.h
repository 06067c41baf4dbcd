/* The way from a lost block back to itself. */
#pragma once

#include "libheap/heap.h"

enum {
	RS_CYCLE_MOST = 128 /* blocks that the search looks at */
};

/* Writes the blocks of a shortest cycle, `head` first. Gives their number, or 0 if none is near. A
 * pointer to itself, such as a weak one, counts only if there is no other cycle. With `strong`,
 * which needs the graph, no weak pointer counts. */
size_t rs_cycle_find(const struct rs_heap *heap, uint64_t head, bool strong,
		     uint64_t members[RS_CYCLE_MOST]);
