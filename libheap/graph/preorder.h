/* A depth-first search of a graph, without recursion. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/array.h"

static inline bool rs_bit(const uint64_t *bits, uint32_t node)
{
	return bits[node / 64] >> node % 64 & 1;
}

static inline void rs_bit_flip(uint64_t *bits, uint32_t node)
{
	bits[node / 64] ^= UINT64_C(1) << node % 64;
}

struct rs_weak_edge {
	uint32_t from;
	uint32_t to;
};

/* The edges of node v are edges[first[v]] up to edges[first[v + 1]]. */
struct rs_digraph {
	uint32_t nodes;
	uint32_t *first;
	uint32_t *edges; /* one that leads back to v means nothing */
	/* These count only towards a node that no other edges lead to. */
	struct {
		RS_ARRAY_OF(struct rs_weak_edge); /* by `from` */
	} weak;
	uint64_t *has_weak; /* a bit for each node, if there are any */
	/* A bit for each node to which only the edges of starts count, as one start has; or NULL.
	 */
	uint64_t *anchored;
};

static inline bool rs_weak_edge_precedes(const void *item, uint64_t node)
{
	return ((const struct rs_weak_edge *)item)->from < node;
}

/* The node's weak edge after `last`, or its first after NULL; or NULL. */
static inline const struct rs_weak_edge *
rs_weak_edge_next(const struct rs_digraph *graph, uint32_t node, const struct rs_weak_edge *last)
{
	if (graph->weak.count == 0 || !rs_bit(graph->has_weak, node))
		return NULL;
	const struct rs_weak_edge *next =
		last ? last + 1
		     : &graph->weak.at[rs_array_bisect(&graph->weak, rs_weak_edge_precedes, node)];

	return next < rs_array_end(&graph->weak) && next->from == node ? next : NULL;
}

/* Where a search starts. No edge leads to one. */
struct rs_start {
	uint32_t node;
	/* From here on, edges into what earlier starts reach are ignored. */
	bool yields;
	bool after_weak; /* it yields to the weak edges of earlier starts too */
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

enum {
	RS_BINS = 512,
	RS_SHEET = 512 /* back edges */
};

/* Roughly sorted: bin b has those whose `to >> shift` is b, in a chain of sheets. Only its newest
 * sheet may have room left. Sheet 0 is in no chain. */
struct rs_back_edges {
	struct rs_back_edge *at;
	uint32_t *older; /* by sheet */
	uint32_t sheets;
	int shift;
	uint32_t ends[RS_BINS]; /* in `at`, of each newest sheet's edges; 0 if there is none */
};

/* Nodes are numbered in the order of the search, from an imagined node 0 above all starts. So what
 * a start reaches first is one run. */
struct rs_preorder {
	const struct rs_digraph *graph;
	uint32_t count;   /* of the numbers */
	uint32_t *node;   /* by number */
	uint32_t *parent; /* by number, a number */
	struct rs_back_edges back;
	struct rs_crossings crossings; /* a sample; targets are numbers */

	atomic_bool abandoned;   /* by another thread: the search then soon gives false */
	struct rs_visit *visits; /* until the search has ended */
};

/* The part of the work that many threads can do. Both give false if memory ran out; free the order
 * then too. */
bool rs_preorder_prepare(struct rs_preorder *order, const struct rs_digraph *graph, size_t jobs);
bool rs_preorder_search(struct rs_preorder *order, const struct rs_start *starts,
			size_t start_count);
void rs_preorder_free(struct rs_preorder *order);
