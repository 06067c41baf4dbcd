/* The dominator tree of a graph, in O(m log n) and without recursion. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

/* The edges of node v are edges[first[v]] up to edges[first[v + 1]]. */
struct rs_digraph {
	uint32_t nodes;
	uint32_t *first;
	uint32_t *edges;
};

/* Where a search starts. No edge leads to one. */
struct rs_start {
	uint32_t node;
	/* From here on, edges into what earlier starts reach are ignored. */
	bool yields;
};

/* A later start reaches a node that an earlier one reached first. */
struct rs_crossing {
	uint32_t start; /* an index among the starts */
	uint32_t target;
};

/* Nodes are numbered in the order of a depth-first search from an imagined node 0 above all
 * starts. So a dominator comes before what it dominates, and what a start reaches first is one run.
 */
struct rs_dominators {
	uint32_t count;      /* of the numbers */
	uint32_t *node;      /* by number */
	uint32_t *dominator; /* by number, a number */
	struct {
		RS_ARRAY_OF(struct rs_crossing); /* a sample; targets are numbers */
	} crossings;
};

/* Free the result after a failure too. */
int rs_dominators_find(struct rs_dominators *tree, const struct rs_digraph *graph,
		       const struct rs_start *starts, size_t start_count, struct rs_error *err);
void rs_dominators_free(struct rs_dominators *tree);
