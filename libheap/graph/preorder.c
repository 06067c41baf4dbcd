/* The time goes into cache misses, hence the packed records and the prefetching. */
#include "libheap/graph/preorder.h"

#include "base/cache.h"
#include "base/table.h"
#include "base/team.h"
#include "base/util.h"

enum {
	INLINE_EDGES = 3,
	AHEAD = 16,
	CROSSINGS_PER_START = 64
};

#define NO_EDGE UINT32_MAX
#define MORE_EDGES (UINT32_MAX - 1)

/* A node's edges, padded with NO_EDGE; or where they begin, their number, and MORE_EDGES. Each step
 * of the search waits for one of these, and for nothing else. */
struct rs_visit {
	uint32_t edges[INLINE_EDGES];
	union {
		uint32_t second_step; /* by the first edges: most likely the node after the next */
		uint32_t number;      /* once it is reached */
	};
};

struct frame {
	uint32_t number;
	uint32_t left;
	const uint32_t *next;
};

/* The numbers that one start, or one weak edge, reaches first. */
struct run {
	uint32_t first;
	uint32_t start;
	bool yields;
};

struct search {
	struct rs_preorder *order;
	uint64_t *reached; /* a bit for each node */
	uint64_t
		*waiting; /* for each anchored one that passes for reached, until its start comes */
	struct frame *stack;
	uint32_t weak_done; /* the weak edges of lower numbers have been followed */
	struct {
		RS_ARRAY_OF(struct run);
	} runs;
};

static void pack_visits(void *context, size_t first_node, size_t end)
{
	const struct rs_preorder *order = context;
	const struct rs_digraph *graph = order->graph;

	for (uint32_t node = (uint32_t)first_node; node < end; node++) {
		uint32_t first = graph->first[node];
		uint32_t degree = graph->first[node + 1] - first;
		struct rs_visit visit = { { first, degree, MORE_EDGES },
					  { degree > 0 ? graph->edges[first] : node } };

		for (uint32_t i = 0; degree <= INLINE_EDGES && i < INLINE_EDGES; i++)
			visit.edges[i] = i < degree ? graph->edges[first + i] : NO_EDGE;
		order->visits[node] = visit;
	}
	rs_table_fault_in(order->node, first_node, end);
	rs_table_fault_in(order->parent, first_node, end);
}

static void find_second_steps(void *context, size_t first_node, size_t end)
{
	const struct rs_preorder *order = context;
	struct rs_visit *visits = order->visits;

	for (uint32_t node = (uint32_t)first_node; node < end; node++) {
		rs_prefetch(&visits[visits[rs_min(node + 2 * AHEAD, end - 1)].second_step]);
		uint32_t next = visits[visits[node].second_step].edges[0];

		visits[node].second_step = next < order->graph->nodes ? next : node;
	}
}

static void fault_in_back_edges(void *context, size_t first, size_t end)
{
	rs_table_fault_in(((const struct rs_preorder *)context)->back, first, end);
}

bool rs_preorder_prepare(struct rs_preorder *order, const struct rs_digraph *graph, size_t jobs)
{
	size_t most = (size_t)graph->nodes + 1;
	size_t edges = graph->first[graph->nodes];

	*order = (struct rs_preorder){
		.graph = graph,
		.count = 1,
		.node = rs_table_allocate(most, sizeof *order->node),
		.parent = rs_table_allocate(most, sizeof *order->parent),
		.back = rs_table_allocate(edges + 1, sizeof *order->back),
		.visits = rs_table_allocate(most, sizeof *order->visits),
	};
	if (!order->node || !order->parent || !order->back || !order->visits)
		return false;
	rs_team_share(jobs, graph->nodes, pack_visits, order);
	rs_team_share(jobs, graph->nodes, find_second_steps, order);
	rs_team_share(jobs, edges - rs_min(edges, most), fault_in_back_edges, order);
	return true;
}

static inline struct frame enter(struct search *search, uint32_t node, uint32_t parent)
{
	struct rs_preorder *order = search->order;
	struct rs_visit *visit = &order->visits[node];
	struct frame frame = { order->count++, 0, visit->edges };

	rs_bit_flip(search->reached, node);
	order->node[frame.number] = node;
	order->parent[frame.number] = parent;
	rs_prefetch(&order->visits[visit->second_step]);
	visit->number = frame.number;
	for (uint32_t i = 0; i < INLINE_EDGES; i++)
		frame.left += visit->edges[i] != NO_EDGE;
	if (visit->edges[INLINE_EDGES - 1] == MORE_EDGES) {
		frame.left = visit->edges[1];
		frame.next = &order->graph->edges[visit->edges[0]];
	}
	for (uint32_t i = 0; i < frame.left && i < AHEAD; i++)
		rs_prefetch(&order->visits[frame.next[i]]);
	return frame;
}

/* A back edge names its target as a node at first, until that one's visit is in the cache. */
static inline void number_back_edge(const struct rs_preorder *order, size_t index)
{
	order->back[index].to = order->visits[order->back[index].to].number;
}

static inline void add_back_edge(struct rs_preorder *order, uint32_t target, uint32_t from)
{
	rs_prefetch(&order->visits[target]);
	if (order->back_count >= AHEAD)
		number_back_edge(order, order->back_count - AHEAD);
	order->back[order->back_count++] = (struct rs_back_edge){ target, from };
}

static void search_from(struct search *search, uint32_t node, uint32_t parent)
{
	const struct rs_visit *visits = search->order->visits;
	struct frame *stack = search->stack;
	const uint64_t *anchored = search->order->graph->anchored;
	struct frame frame = enter(search, node, parent);
	uint32_t top = frame.number;

	for (size_t depth = 0;
	     (frame.left > 0 || depth > 0) &&
	     !atomic_load_explicit(&search->order->abandoned, memory_order_relaxed);) {
		if (frame.left == 0) {
			frame = stack[--depth];
			if (depth >= AHEAD / 2)
				rs_prefetch(&visits[*stack[depth - AHEAD / 2].next]);
			if (depth >= AHEAD)
				rs_prefetch(stack[depth - AHEAD].next);
		}
		uint32_t target = *frame.next++;

		if (--frame.left >= AHEAD)
			rs_prefetch(&visits[frame.next[AHEAD - 1]]);
		if (anchored && rs_bit(search->reached, target) && rs_bit(anchored, target)) {
			if (frame.number != top)
				continue;
			if (rs_bit(search->waiting, target)) {
				rs_bit_flip(search->waiting, target);
				rs_bit_flip(search->reached, target);
			}
		}
		if (rs_bit(search->reached, target)) {
			add_back_edge(search->order, target, frame.number);
		} else {
			stack[depth] = frame;
			depth += frame.left > 0;
			frame = enter(search, target, frame.number);
		}
	}
}

static bool begin_run(struct search *search, size_t start, bool yields)
{
	return rs_array_push(&search->runs,
			     (struct run){ search->order->count, (uint32_t)start, yields });
}

/* What a weak edge reaches yields to all before it, and so hangs from that edge alone. */
static bool follow_weak_edges(struct search *search)
{
	const struct rs_preorder *order = search->order;

	for (; order->graph->weak.count > 0 && search->weak_done < order->count &&
	       order->count <= order->graph->nodes;
	     search->weak_done++) {
		uint32_t node = order->node[search->weak_done];

		for (const struct rs_weak_edge *edge = NULL;
		     (edge = rs_weak_edge_next(order->graph, node, edge));) {
			if (rs_bit(search->reached, edge->to))
				continue;
			if (!begin_run(search, 0, true))
				return false;
			search_from(search, edge->to, search->weak_done);
		}
	}
	return true;
}

/* Drops the back edges that are to be ignored, and notes a sample of the crossings. */
static bool review_back_edges(const struct search *search)
{
	struct rs_preorder *order = search->order;
	size_t kept = 0;
	size_t next = 0;
	uint32_t floor = 0;

	for (size_t i = 0; i + 1 < search->runs.count; i++) {
		const struct run *run = &search->runs.at[i];
		size_t crossings = 0;

		floor = run->yields ? run->first : floor;
		for (; next < order->back_count && order->back[next].from < run[1].first; next++) {
			struct rs_back_edge edge = order->back[next];

			if (edge.to < floor || edge.to == edge.from)
				continue;
			order->back[kept++] = edge;
			if (edge.to < run->first && crossings++ < CROSSINGS_PER_START &&
			    !rs_array_push(&order->crossings,
					   (struct rs_crossing){ run->start, edge.to }))
				return false;
		}
	}
	order->back_count = kept;
	return true;
}

static bool search_all(struct search *search, const struct rs_start *starts, size_t start_count)
{
	struct rs_preorder *order = search->order;

	for (size_t i = 0; i < start_count; i++) {
		if ((starts[i].after_weak && !follow_weak_edges(search)) ||
		    !begin_run(search, i, starts[i].yields || starts[i].after_weak))
			return false;
		search_from(search, starts[i].node, 0);
	}
	if (order->abandoned || !follow_weak_edges(search) || !begin_run(search, start_count, true))
		return false;
	for (size_t i = order->back_count - rs_min(order->back_count, AHEAD); i < order->back_count;
	     i++)
		number_back_edge(order, i);
	rs_table_free(&order->visits);
	return review_back_edges(search);
}

bool rs_preorder_search(struct rs_preorder *order, const struct rs_start *starts,
			size_t start_count)
{
	size_t most = (size_t)order->graph->nodes + 1;
	RS_AUTO_TABLE uint64_t *reached = rs_table_allocate(most / 64 + 1, sizeof *reached);
	RS_AUTO_TABLE struct frame *stack = rs_table_allocate(most, sizeof *stack);
	RS_AUTO_FREE uint64_t *waiting = calloc(most / 64 + 1, sizeof *waiting);
	struct search search = { order, reached, waiting, stack, .weak_done = 1 };

	if (!reached || !waiting || !stack)
		return false;
	for (size_t i = 0; order->graph->anchored && i <= order->graph->nodes / 64; i++)
		reached[i] = waiting[i] = order->graph->anchored[i];
	bool done = search_all(&search, starts, start_count);

	rs_array_free(&search.runs);
	return done;
}

void rs_preorder_free(struct rs_preorder *order)
{
	rs_table_free(&order->node);
	rs_table_free(&order->parent);
	rs_table_free(&order->back);
	rs_table_free(&order->visits);
	rs_array_free(&order->crossings);
}
