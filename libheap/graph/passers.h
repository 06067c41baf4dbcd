/* Passing pointers: cursors into a structure that another variable holds by its head. */
#pragma once

#include "libheap/graph/graph.h"

/* Sets their `weakness`, and the graph's `anchored`. False if memory ran out. */
bool rs_passers_find(struct rs_owners *owners, struct rs_digraph *graph, const struct rs_heap *heap,
		     const struct rs_verdicts *verdicts);
