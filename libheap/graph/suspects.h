/* The pieces of a heap in which a disguised pointer may lie. The sweep for links notes them while
 * it has the bytes, so that the search for disguises need not read the others again. */
#pragma once

#include "libheap/graph/disguises.h"

struct rs_suspicion {
	struct rs_veil veils[RS_LOST_SPANS];
	size_t count;
};

/* False if no piece of this heap could be cleared. */
bool rs_suspicion_form(struct rs_suspicion *suspicion, const struct rs_heap *heap);

/* Takes the present pieces of a tile in ascending order. Set the first two, and leave the rest
 * zero. */
struct rs_screening {
	const struct rs_suspicion *suspicion;
	struct rs_pieces *suspects;
	uint64_t last_word;
	uint64_t end; /* of the last piece, or 0 */
};

/* Plain pointers are left to the caller, who knows which of them marking will follow. */
void rs_screening_take(struct rs_screening *screening, struct rs_range piece,
		       const uint64_t *words);
void rs_screening_end(struct rs_screening *screening);
