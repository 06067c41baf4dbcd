/* A depth-first search of a graph, without recursion. */
#pragma once

#include <stdint.h>

#include "base/array.h"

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

struct rs_crossings {
	RS_ARRAY_OF(struct rs_crossing);
};

/* Between two numbers, and no part of the search's tree. */
struct rs_back_edge {
	uint32_t to;
	uint32_t from;
};

/* Nodes are numbered in the order of the search, from an imagined node 0 above all starts. So what
 * a start reaches first is one run. */
struct rs_preorder {
	const struct rs_digraph *graph;
	uint32_t count;   /* of the numbers */
	uint32_t *node;   /* by number */
	uint32_t *parent; /* by number, a number */
	struct rs_back_edge *back;
	size_t back_count;
	struct rs_crossings crossings; /* a sample; targets are numbers */

	struct rs_visit *visits; /* until the search has ended */
};

/* The part of the work that many threads can do. Both give false if memory ran out; free the order
 * then too. */
bool rs_preorder_prepare(struct rs_preorder *order, const struct rs_digraph *graph, size_t jobs);
bool rs_preorder_search(struct rs_preorder *order, const struct rs_start *starts,
			size_t start_count);
void rs_preorder_free(struct rs_preorder *order);
