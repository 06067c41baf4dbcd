/* A heap as a graph, and its verdicts worked out naively from their definitions. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct node {
	uint64_t address;
	uint64_t size;
	uint32_t state; /* enum rootscan_state, once judged */
};

struct edge {
	uint64_t from; /* a node's address, or 0 for a root */
	uint64_t word; /* any value */
};

struct graph {
	struct {
		RS_ARRAY_OF(struct node);
	} nodes;
	struct {
		RS_ARRAY_OF(struct edge);
	} edges;
};

/* An empty one, which lasts until the test ends. */
struct graph *graph_new(void);
void graph_add_node(struct graph *graph, uint64_t address, uint64_t size);
void graph_add_edge(struct graph *graph, uint64_t from, uint64_t word);

/* Sets the state of each node. A word that is in no node may lie just past the end of one. */
void graph_judge(struct graph *graph);
