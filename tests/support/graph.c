#include "tests/support/graph.h"

#include "protocol/rootscan.h"
#include "tests/support/test.h"

enum aim {
	TO_START,
	INTERIOR,
	PAST_END
};

/* An edge between the indices of nodes. The index after the last stands for the roots. */
struct arc {
	size_t from;
	size_t to;
	enum aim aim;
};

struct arcs {
	struct arc *at;
	size_t count;
	size_t roots;
};

static void free_graph(void *object)
{
	struct graph *graph = object;

	rs_array_free(&graph->nodes);
	rs_array_free(&graph->edges);
}

struct graph *graph_new(void)
{
	return defer(free_graph, allocate(sizeof(struct graph)));
}

void graph_add_node(struct graph *graph, uint64_t address, uint64_t size)
{
	assert_true(
		rs_array_push(&graph->nodes, (struct node){ .address = address, .size = size }));
}

void graph_add_edge(struct graph *graph, uint64_t from, uint64_t word)
{
	assert_true(rs_array_push(&graph->edges, (struct edge){ from, word }));
}

static size_t index_of(const struct graph *graph, uint64_t word)
{
	size_t i = 0;

	while (i < graph->nodes.count && word != graph->nodes.at[i].address &&
	       word - graph->nodes.at[i].address >= graph->nodes.at[i].size)
		i++;
	return i;
}

static struct arcs arcs_of(const struct graph *graph)
{
	struct arcs arcs = { allocate(graph->edges.count * sizeof *arcs.at), 0,
			     graph->nodes.count };

	for (size_t i = 0; i < graph->edges.count; i++) {
		struct edge edge = graph->edges.at[i];
		size_t to = index_of(graph, edge.word);
		bool past_end = to == arcs.roots;

		if (past_end)
			to = index_of(graph, edge.word - 1);
		if (to != arcs.roots)
			arcs.at[arcs.count++] =
				(struct arc){ index_of(graph, edge.from), to,
					      past_end ? PAST_END
					      : edge.word != graph->nodes.at[to].address
						      ? INTERIOR
						      : TO_START };
	}
	return arcs;
}

static const bool *reached_from(struct arcs arcs, size_t from, enum aim loosest)
{
	bool *reached = allocate(arcs.roots + 1);

	reached[from] = true;
	for (bool grown = true; grown;) {
		grown = false;
		for (const struct arc *arc = arcs.at; arc < rs_array_end(&arcs); arc++)
			if (reached[arc->from] && !reached[arc->to] && arc->aim <= loosest)
				grown = reached[arc->to] = true;
	}
	return reached;
}

void graph_judge(struct graph *graph)
{
	struct arcs arcs = arcs_of(graph);
	struct node *nodes = graph->nodes.at;
	const bool *plainly = reached_from(arcs, arcs.roots, TO_START);
	const bool *somehow = reached_from(arcs, arcs.roots, PAST_END);
	const bool **leads = allocate(graph->nodes.count * sizeof *leads);

	for (size_t i = 0; i < graph->nodes.count; i++) {
		leads[i] = reached_from(arcs, i, INTERIOR);
		nodes[i].state = plainly[i]   ? ROOTSCAN_STATE_REACHABLE
				 : somehow[i] ? ROOTSCAN_STATE_POSSIBLE
					      : ROOTSCAN_STATE_LEAKED;
	}
	/* A lost block heads a leak unless another leads to it, from outside its cycle or from a
	 * lower address. */
	for (size_t i = 0; i < graph->nodes.count; i++)
		for (size_t other = 0; !somehow[i] && other < graph->nodes.count; other++)
			if (leads[other][i] &&
			    (!leads[i][other] || nodes[other].address < nodes[i].address))
				nodes[i].state = ROOTSCAN_STATE_INDIRECT;
}
