/* Words that point into a block without keeping it: the one way to say that a word is no edge for
 * ownership. Whoever knows adds its slot to the heap's `weak`. */
#pragma once

#include "libheap/graph/graph.h"

/* Turns the edges of those slots, and of passing pointers, into weak ones; call it again when there
 * are more. False if memory ran out. */
bool rs_graph_weaken(struct rs_digraph *graph, struct rs_heap *heap, struct rs_owners *owners,
		     const struct rs_verdicts *verdicts);

/* Of a slot in a block, once the graph is weakened. An owner's pointers carry their own. */
enum rs_weakness rs_weakness_at(const struct rs_heap *heap, uint64_t slot);
