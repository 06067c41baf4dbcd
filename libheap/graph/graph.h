/* Who points at whom. The nodes are the blocks by rank, and then the owners. */
#pragma once

#include "libheap/graph/owners.h"
#include "libheap/graph/preorder.h"

/* Work that one of the threads does first, while the others build. It changes no block. */
struct rs_side_job {
	void (*run)(void *context);
	void *context;
};

/* Free the graph after a failure too. */
int rs_graph_build(struct rs_digraph *graph, const struct rs_heap *heap,
		   const struct rs_owners *owners, size_t jobs, struct rs_side_job side,
		   struct rs_error *err);
void rs_graph_free(struct rs_digraph *graph);
