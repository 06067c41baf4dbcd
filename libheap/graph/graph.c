#include "libheap/graph/graph.h"

#include "base/table.h"
#include "base/team.h"

static bool holds_a_disguise(const struct rs_heap *heap)
{
	for (size_t i = 0; i < heap->disguised.count; i++)
		if (!heap->disguised.at[i].tie &&
		    rs_blocks_find(&heap->blocks, heap->disguised.at[i].slot) != 0)
			return true;
	return false;
}

static void drop_kinds(void *context, size_t first, size_t end)
{
	uint32_t *edges = context;

	for (size_t i = first; i < end; i++)
		edges[i] &= RS_RANK_MASK;
}

static int add_owners(struct rs_digraph *graph, const struct rs_blocks *blocks,
		      const struct rs_owners *owners, struct rs_error *err)
{
	uint32_t total = graph->first[blocks->count];

	if (total + owners->owned.count >= UINT32_MAX)
		return rs_links_refuse(err);
	graph->nodes = (uint32_t)(blocks->count + owners->count);
	if (!rs_table_resize(&graph->first, (size_t)graph->nodes + 1, sizeof *graph->first) ||
	    !rs_table_resize(&graph->edges, total + owners->owned.count + 1, sizeof *graph->edges))
		return rs_fail_memory(err);
	for (size_t i = 0; i < owners->count; i++)
		graph->first[blocks->count + i + 1] =
			graph->first[blocks->count + i] + (uint32_t)owners->at[i].count;
	for (size_t i = 0; i < owners->owned.count; i++)
		graph->edges[total + i] = rs_blocks_rank(blocks, owners->owned.at[i].start);
	return RS_OK;
}

int rs_graph_build(struct rs_digraph *graph, struct rs_links *links, const struct rs_heap *heap,
		   const struct rs_owners *owners, size_t jobs, struct rs_error *err)
{
	/* The verdicts found those after the links. */
	if (holds_a_disguise(heap))
		rs_links_free(links);
	if (links->first)
		rs_team_share(jobs, links->first[heap->blocks.count], drop_kinds, links->edges);
	else if (rs_links_find(links, heap, false, UINT64_MAX, jobs, err) < 0)
		return err->code;
	graph->first = links->first;
	graph->edges = links->edges;
	links->first = links->edges = NULL;
	rs_links_free(links);
	return add_owners(graph, &heap->blocks, owners, err);
}

void rs_graph_free(struct rs_digraph *graph)
{
	rs_table_free(&graph->first);
	rs_table_free(&graph->edges);
	rs_table_free(&graph->has_weak);
	rs_table_free(&graph->anchored);
	rs_array_free(&graph->weak);
}
