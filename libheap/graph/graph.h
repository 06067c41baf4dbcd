/* Who points at whom. The nodes are the blocks by rank, and then the owners. */
#pragma once

#include "libheap/graph/links.h"
#include "libheap/graph/owners.h"
#include "libheap/graph/preorder.h"

/* Takes the links that the verdicts were reached by, if there are any. Free the graph after a
 * failure too. */
int rs_graph_build(struct rs_digraph *graph, struct rs_links *links, const struct rs_heap *heap,
		   const struct rs_owners *owners, size_t jobs, struct rs_error *err);
void rs_graph_free(struct rs_digraph *graph);
