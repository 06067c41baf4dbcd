#include "libheap/graph/paths.h"

#include "base/cache.h"
#include "base/table.h"

enum {
	AHEAD = 8
};

struct search {
	const struct rs_digraph *graph;
	uint32_t *from; /* the node before, plus one; or with `by_owner`, its owner, plus one */
	bool by_owner;
	uint32_t *before; /* or NULL */
	uint32_t *queue;
	uint32_t blocks; /* the nodes before the owners */
	uint32_t head;
	uint32_t tail;
	uint32_t weak_done; /* in the queue */
};

/* Whether `target` is new, and a goal. */
static inline bool meet(struct search *search, const struct rs_path_query *query, uint32_t node,
			uint32_t target)
{
	if (search->from[target] != 0)
		return false;
	search->from[target] = search->by_owner ? search->from[node] : node + 1;
	if (search->before)
		search->before[target] = node;
	search->queue[search->tail++] = target;
	return query->is_goal(query->context, target);
}

/* Each of a node's three misses leads to the next. */
static inline void prefetch_ahead(const struct search *search)
{
	const struct rs_digraph *graph = search->graph;
	uint32_t near = search->queue[search->head + AHEAD];

	rs_prefetch(&graph->first[search->queue[search->head + 3 * AHEAD]]);
	rs_prefetch(&graph->edges[graph->first[search->queue[search->head + 2 * AHEAD]]]);
	for (uint32_t i = graph->first[near], end = graph->first[near + 1], left = AHEAD;
	     i < end && left > 0; i++, left--)
		rs_prefetch(&search->from[graph->edges[i]]);
}

/* Gives the first goal that the queue leads to, or UINT32_MAX. */
static uint32_t spread(struct search *search, const struct rs_path_query *query)
{
	const struct rs_digraph *graph = search->graph;

	for (; search->head < search->tail; search->head++) {
		uint32_t node = search->queue[search->head];
		const uint64_t *anchored = node < search->blocks ? graph->anchored : NULL;

		if (search->head + 3 * AHEAD < search->tail)
			prefetch_ahead(search);
		for (uint32_t i = graph->first[node]; i < graph->first[node + 1]; i++)
			if (!(anchored && rs_bit(anchored, graph->edges[i])) &&
			    meet(search, query, node, graph->edges[i]))
				return graph->edges[i];
	}
	return UINT32_MAX;
}

static uint32_t spread_weakly(struct search *search, const struct rs_path_query *query)
{
	uint32_t goal = UINT32_MAX;

	for (; goal == UINT32_MAX && search->weak_done < search->tail; search->weak_done++) {
		uint32_t node = search->queue[search->weak_done];

		for (const struct rs_weak_edge *edge = NULL;
		     goal == UINT32_MAX && (edge = rs_weak_edge_next(search->graph, node, edge));)
			goal = meet(search, query, node, edge->to) ? edge->to
								   : spread(search, query);
	}
	return goal;
}

static uint32_t spread_from_owners(struct search *search, const struct rs_owners *owners,
				   const struct rs_path_query *query)
{
	uint32_t blocks = search->blocks = search->graph->nodes - (uint32_t)owners->count;
	uint32_t goal = UINT32_MAX;

	for (uint32_t i = 0; goal == UINT32_MAX && i < owners->count; i++) {
		const struct rs_owner *next = i + 1 < owners->count ? &owners->at[i + 1] : NULL;

		search->queue[search->tail++] = blocks + i;
		search->from[blocks + i] = i + 1;
		if (!next || (rs_owner_yields(owners, i + 1) &&
			      (query->by_tier || next->tier >= RS_TIER_REGISTRY)))
			goal = spread(search, query);
		if (goal == UINT32_MAX && (!next || next->tier >= RS_TIER_LEAKED))
			goal = spread_weakly(search, query);
	}
	return goal;
}

int rs_path_find(struct rs_path *path, const struct rs_digraph *graph,
		 const struct rs_owners *owners, const struct rs_path_query *query,
		 struct rs_error *err)
{
	RS_AUTO_TABLE uint32_t *from = rs_table_allocate(graph->nodes, sizeof *from);
	RS_AUTO_TABLE uint32_t *queue = rs_table_allocate(graph->nodes, sizeof *queue);
	struct search search = { .graph = graph, .from = from, .queue = queue };
	uint32_t blocks = graph->nodes - (uint32_t)owners->count;

	if (!from || !queue)
		return rs_fail_memory(err);
	uint32_t node = spread_from_owners(&search, owners, query);

	for (; node < blocks; node = from[node] - 1)
		if (!rs_array_push(path, node))
			return rs_fail_memory(err);
	path->owner = node - blocks;
	return RS_OK;
}

int rs_path_find_owners(uint32_t *nearest, uint32_t *before, const struct rs_digraph *graph,
			const struct rs_owners *owners, const struct rs_path_query *query,
			struct rs_error *err)
{
	RS_AUTO_TABLE uint32_t *queue = rs_table_allocate(graph->nodes, sizeof *queue);
	struct search search = { .graph = graph, .by_owner = true, .queue = queue };

	if (!queue)
		return rs_fail_memory(err);
	search.from = nearest;
	search.before = before;
	spread_from_owners(&search, owners, query);
	return RS_OK;
}
