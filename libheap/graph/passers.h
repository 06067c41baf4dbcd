/* Passing pointers: cursors into a structure that another variable holds by its head. */
#pragma once

#include "libheap/graph/graph.h"

/* Sets their `weakness`. False if memory ran out. */
bool rs_passers_find(struct rs_owners *owners, const struct rs_digraph *graph,
		     const struct rs_heap *heap, const struct rs_verdicts *verdicts);
