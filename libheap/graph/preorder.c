/* The time goes into cache misses, hence the packed records and the prefetching. */
#include "libheap/graph/preorder.h"

#include "base/cache.h"
#include "base/table.h"
#include "base/team.h"
#include "base/util.h"

enum {
	INLINE_EDGES = 3,
	AHEAD = 16,
	FAR_AHEAD = 48,
	BATCH = 128,
	CROSSINGS_PER_START = 64
};

/* Each step of the search waits for one of these, and for nothing else. So all its room that the
 * node's edges leave says where the search will go next, if it can take the first edge each time.
 */
struct rs_visit {
	/* The edges, and then the third and fourth steps. Or the first step, where the edges begin,
	 * and their number. */
	uint32_t at[INLINE_EDGES];
	union {
		/* The second step, as far as its cache line. The bits of INLINE_EDGES count the
		 * edges, and are 0 if those are not here. */
		uint32_t second;
		uint32_t number; /* once it is reached */
	};
};

/* An edge, from a number to a node. */
struct step {
	uint32_t target;
	uint32_t from;
};

/* The numbers that one start, or one weak edge, reaches first. */
struct run {
	uint32_t first;
	uint32_t start;
	uint32_t floor; /* it yields to the numbers below */
	uint32_t crossings;
};

struct search {
	struct rs_preorder *order;
	uint64_t *reached; /* a bit for each node */
	uint64_t
		*waiting; /* for each anchored one that passes for reached, until its start comes */
	struct step *stack; /* with AHEAD zeroed ones below it */
	uint32_t weak_done; /* the weak edges of lower numbers have been followed */
	struct run run;
	bool failed;
};

static inline uint32_t inline_edges(struct rs_visit visit)
{
	return visit.second & INLINE_EDGES;
}

static void pack_visits(void *context, size_t first_node, size_t end)
{
	const struct rs_preorder *order = context;
	const struct rs_digraph *graph = order->graph;

	for (uint32_t node = (uint32_t)first_node; node < end; node++) {
		uint32_t first = graph->first[node];
		uint32_t degree = graph->first[node + 1] - first;
		const uint32_t *edges = &graph->edges[first];

		if (degree == 0 || degree > INLINE_EDGES)
			order->visits[node] =
				(struct rs_visit){ { degree ? *edges : node, first, degree },
						   { 0 } };
		else
			order->visits[node] =
				(struct rs_visit){ { *edges, edges[degree / 2], edges[degree - 1] },
						   { degree } };
	}
	rs_table_fault_in(order->node, first_node, end);
	rs_table_fault_in(order->parent, first_node, end);
}

static inline bool has_room(struct rs_visit visit)
{
	return inline_edges(visit) - 1 < INLINE_EDGES - 1;
}

/* A visit with room gets the whole step in its last place too. */
static void find_second_steps(void *context, size_t first_node, size_t end)
{
	struct rs_visit *visits = ((const struct rs_preorder *)context)->visits;

	for (size_t node = first_node; node < end; node++) {
		struct rs_visit *visit = &visits[node];
		uint32_t second = visits[visit->at[0]].at[0];

		rs_prefetch(&visits[visits[rs_min(node + FAR_AHEAD, end - 1)].at[0]]);
		visit->at[2] ^= (visit->at[2] ^ second) & -(uint32_t)has_room(*visit);
		visit->second |= second & ~(uint32_t)INLINE_EDGES;
	}
}

static void find_further_steps(void *context, size_t first_node, size_t end)
{
	struct rs_visit *visits = ((const struct rs_preorder *)context)->visits;
	struct rs_visit *roomy[BATCH];

	for (size_t node = first_node, count = 0; node < end; count = 0) {
		for (; node < end && count < BATCH; count += has_room(visits[node++])) {
			roomy[count] = &visits[node];
			rs_prefetch(
				&visits[visits[node].at[2] & -(uint32_t)has_room(visits[node])]);
		}
		for (size_t i = 0; i < count; i++) {
			const struct rs_visit *second = &visits[roomy[i]->at[2]];

			roomy[i]->at[2] = second->second & ~(uint32_t)INLINE_EDGES;
			roomy[i]->at[inline_edges(*roomy[i])] = second->at[0];
		}
	}
}

bool rs_preorder_prepare(struct rs_preorder *order, const struct rs_digraph *graph, size_t jobs)
{
	size_t most = (size_t)graph->nodes + 1;
	size_t sheets = graph->first[graph->nodes] / RS_SHEET + rs_min(most, RS_BINS) + 1;

	*order = (struct rs_preorder){
		.graph = graph,
		.count = 1,
		.node = rs_table_allocate(most, sizeof *order->node),
		.parent = rs_table_allocate(most, sizeof *order->parent),
		.back = { .at = rs_table_allocate(sheets * RS_SHEET, sizeof *order->back.at),
			  .older = rs_table_allocate(sheets, sizeof *order->back.older) },
		.visits = rs_table_allocate(most, sizeof *order->visits),
	};
	if (!order->node || !order->parent || !order->back.at || !order->back.older ||
	    !order->visits || sheets > UINT32_MAX / RS_SHEET)
		return false;
	while (most >> order->back.shift >= rs_min(RS_BINS, UINT64_C(2) << order->back.shift))
		order->back.shift++;
	rs_team_share(jobs, graph->nodes, pack_visits, order);
	rs_team_share(jobs, graph->nodes, find_second_steps, order);
	rs_team_share(jobs, graph->nodes, find_further_steps, order);
	return true;
}

static inline void bin_back_edge(struct rs_back_edges *back, struct rs_back_edge edge)
{
	uint32_t *end = &back->ends[edge.to >> back->shift];

	if (*end % RS_SHEET == 0) {
		back->older[++back->sheets] = *end ? *end / RS_SHEET - 1 : 0;
		*end = back->sheets * RS_SHEET;
	}
	back->at[(*end)++] = edge;
	rs_prefetch(&back->at[*end + RS_CACHE_LINE / sizeof edge]);
}

/* These steps led to nodes that had been reached. Their numbers are in the cache by now. */
static void add_back_edges(struct search *search, const struct step *steps, size_t count)
{
	struct rs_preorder *order = search->order;
	struct run *run = &search->run;

	for (size_t i = 0; i < count; i++) {
		struct rs_back_edge edge = { order->visits[steps[i].target].number, steps[i].from };

		if (edge.to < run->floor || edge.to == edge.from)
			continue;
		bin_back_edge(&order->back, edge);
		if (run->crossings < CROSSINGS_PER_START && edge.to < run->first) {
			run->crossings++;
			search->failed |= !rs_array_push(
				&order->crossings, (struct rs_crossing){ run->start, edge.to });
		}
	}
}

/* Numbers the step's target and pushes its edges, the first on top. Gives the stack's new end. */
static inline __attribute__((always_inline)) struct step *enter(struct search *search,
								struct step step, struct step *end)
{
	struct rs_preorder *order = search->order;
	struct rs_visit *visits = order->visits;
	const struct rs_visit visit = visits[step.target];
	uint32_t number = order->count++;

	rs_prefetch(&visits[visit.second]);
	rs_bit_flip(search->reached, step.target);
	visits[step.target].number = number;
	order->node[number] = step.target;
	order->parent[number] = step.from;
	if (inline_edges(visit) == 0) {
		const uint32_t *edges = &order->graph->edges[visit.at[1]];

		rs_prefetch(&visits[visit.at[0]]);
		for (uint32_t i = 1; i < visit.at[2] && i < AHEAD; i++)
			rs_prefetch(&visits[edges[i]]);
		for (uint32_t i = visit.at[2]; i-- > 0;)
			*end++ = (struct step){ edges[i], number };
		return end;
	}
	for (uint32_t i = 0; i < INLINE_EDGES; i++)
		rs_prefetch(&visits[visit.at[i]]);
	/* Written without a branch: the second is the first or the last, unless there are three. */
	end[0] = (struct step){ visit.at[inline_edges(visit) - 1], number };
	end[1] = (struct step){ visit.at[inline_edges(visit) / INLINE_EDGES], number };
	end[2] = (struct step){ visit.at[0], number };
	return end + inline_edges(visit);
}

/* Whether a step to an anchored node counts. The first that does finds it not yet reached. */
static bool lifts_anchor(struct search *search, struct step step)
{
	if (step.from != search->run.first)
		return false;
	if (rs_bit(search->waiting, step.target)) {
		rs_bit_flip(search->waiting, step.target);
		rs_bit_flip(search->reached, step.target);
	}
	return true;
}

static void search_from(struct search *search, struct step first, size_t start, bool yields)
{
	const struct rs_preorder *order = search->order;
	const struct rs_visit *visits = order->visits;
	const uint64_t *anchored = order->graph->anchored;
	const uint64_t *reached = search->reached;
	struct step late[BATCH];
	size_t late_count = 0;

	search->run = (struct run){ .first = order->count,
				    .start = (uint32_t)start,
				    .floor = yields ? order->count : search->run.floor };
	for (struct step *end = enter(search, first, search->stack);
	     end > search->stack &&
	     !atomic_load_explicit(&order->abandoned, memory_order_relaxed);) {
		struct step step = *--end;

		rs_prefetch(&visits[end[-AHEAD].target]);
		if (anchored && rs_bit(anchored, step.target) && rs_bit(reached, step.target) &&
		    !lifts_anchor(search, step))
			continue;
		if (!rs_bit(reached, step.target)) {
			end = enter(search, step, end);
			continue;
		}
		late[late_count++] = step;
		if (late_count == BATCH) {
			add_back_edges(search, late, BATCH);
			late_count = 0;
		}
	}
	add_back_edges(search, late, late_count);
}

static bool weak_edges_lead_on(const struct search *search)
{
	const struct rs_digraph *graph = search->order->graph;

	for (size_t i = 0; i < graph->weak.count; i++)
		if (!rs_bit(search->reached, graph->weak.at[i].to))
			return true;
	return false;
}

/* What a weak edge reaches yields to all before it, and so hangs from that edge alone. */
static void follow_weak_edges(struct search *search)
{
	const struct rs_preorder *order = search->order;

	if (!weak_edges_lead_on(search))
		return;
	for (; search->weak_done < order->count && order->count <= order->graph->nodes &&
	       !order->abandoned;
	     search->weak_done++) {
		uint32_t node = order->node[search->weak_done];

		for (const struct rs_weak_edge *edge = NULL;
		     (edge = rs_weak_edge_next(order->graph, node, edge));)
			if (!rs_bit(search->reached, edge->to))
				search_from(search, (struct step){ edge->to, search->weak_done }, 0,
					    true);
	}
}

bool rs_preorder_search(struct rs_preorder *order, const struct rs_start *starts,
			size_t start_count)
{
	const struct rs_digraph *graph = order->graph;
	size_t words = graph->nodes / 64 + 1;
	RS_AUTO_TABLE uint64_t *reached = rs_table_allocate(words, sizeof *reached);
	RS_AUTO_TABLE struct step *stack = rs_table_allocate(
		AHEAD + (size_t)graph->first[graph->nodes] + INLINE_EDGES, sizeof *stack);
	RS_AUTO_FREE uint64_t *waiting = calloc(words, sizeof *waiting);

	if (!reached || !waiting || !stack)
		return false;
	struct search search = { order, reached, waiting, stack + AHEAD, .weak_done = 1 };

	for (size_t i = 0; graph->anchored && i < words; i++)
		reached[i] = waiting[i] = graph->anchored[i];
	for (size_t i = 0; i < start_count; i++) {
		if (starts[i].after_weak)
			follow_weak_edges(&search);
		search_from(&search, (struct step){ starts[i].node, 0 }, i,
			    starts[i].yields || starts[i].after_weak);
	}
	follow_weak_edges(&search);
	rs_table_free(&order->visits);
	return !search.failed && !order->abandoned;
}

void rs_preorder_free(struct rs_preorder *order)
{
	rs_table_free(&order->node);
	rs_table_free(&order->parent);
	rs_table_free(&order->back.at);
	rs_table_free(&order->back.older);
	rs_table_free(&order->visits);
	rs_array_free(&order->crossings);
}
