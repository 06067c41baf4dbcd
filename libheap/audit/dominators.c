/* Semidominators as Lengauer and Tarjan define them, then each dominator as the nearest ancestor
 * of the parent that is not below the semidominator. The time goes into cache misses, hence the
 * packed records and the prefetching. */
#include "libheap/audit/dominators.h"

#include "base/cache.h"
#include "base/table.h"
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
struct visit {
	uint32_t edges[INLINE_EDGES];
	uint32_t second_step; /* by way of the first edges: most likely the node after the next */
};

struct frame {
	uint32_t number;
	uint32_t left;
	const uint32_t *next;
};

struct link {
	uint32_t ancestor;
	uint32_t least; /* semidominator, on the way from here up to below `ancestor` */
};

struct back_edge {
	uint32_t to; /* a node, until the search has ended; then a number */
	uint32_t from;
};

struct search {
	struct rs_dominators *tree;
	const struct rs_digraph *graph;
	struct visit *visits;
	uint64_t *reached; /* a bit for each node */
	struct frame *stack;
	struct link *links;
	uint32_t *semi;
	struct back_edge *back;
	size_t back_count;
};

static void free_search(struct search *search)
{
	rs_table_free(&search->visits);
	rs_table_free(&search->reached);
	rs_table_free(&search->stack);
	rs_table_free(&search->links);
	rs_table_free(&search->semi);
	rs_table_free(&search->back);
}

static void pack_visits(const struct search *search)
{
	const struct rs_digraph *graph = search->graph;
	struct visit *visits = search->visits;

	for (uint32_t node = 0; node < graph->nodes; node++) {
		uint32_t first = graph->first[node];
		uint32_t degree = graph->first[node + 1] - first;
		struct visit visit = { { first, degree, MORE_EDGES }, node };

		for (uint32_t i = 0; degree <= INLINE_EDGES && i < INLINE_EDGES; i++)
			visit.edges[i] = i < degree ? graph->edges[first + i] : NO_EDGE;
		visit.second_step = degree > 0 ? graph->edges[first] : node;
		visits[node] = visit;
	}
	for (uint32_t node = 0; node < graph->nodes; node++) {
		uint32_t next = visits[visits[node].second_step].edges[0];

		visits[node].second_step = next < graph->nodes ? next : node;
	}
}

static inline bool is_reached(const struct search *search, uint32_t node)
{
	return search->reached[node / 64] >> node % 64 & 1;
}

static inline struct frame enter(struct search *search, uint32_t node, uint32_t parent)
{
	const struct visit *visit = &search->visits[node];
	struct frame frame = { search->tree->count++, 0, visit->edges };

	search->reached[node / 64] |= UINT64_C(1) << node % 64;
	search->tree->node[frame.number] = node;
	search->tree->dominator[frame.number] = parent;
	rs_prefetch(&search->visits[visit->second_step]);
	for (uint32_t i = 0; i < INLINE_EDGES; i++)
		frame.left += visit->edges[i] != NO_EDGE;
	if (visit->edges[INLINE_EDGES - 1] == MORE_EDGES) {
		frame.left = visit->edges[1];
		frame.next = &search->graph->edges[visit->edges[0]];
	}
	for (uint32_t i = 0; i < frame.left && i < AHEAD; i++)
		rs_prefetch(&search->visits[frame.next[i]]);
	return frame;
}

/* Leaves each node's parent in `dominator`, and every other edge in `back`. */
static void search_from(struct search *search, uint32_t node)
{
	struct frame frame = enter(search, node, 0);

	for (size_t depth = 0; frame.left > 0 || depth > 0;) {
		if (frame.left == 0) {
			frame = search->stack[--depth];
			if (depth >= AHEAD / 2)
				rs_prefetch(
					&search->visits[*search->stack[depth - AHEAD / 2].next]);
			if (depth >= AHEAD)
				rs_prefetch(search->stack[depth - AHEAD].next);
		}
		uint32_t target = *frame.next++;

		if (--frame.left >= AHEAD)
			rs_prefetch(&search->visits[frame.next[AHEAD - 1]]);
		if (is_reached(search, target)) {
			search->back[search->back_count++] =
				(struct back_edge){ target, frame.number };
		} else {
			search->stack[depth] = frame;
			depth += frame.left > 0;
			frame = enter(search, target, frame.number);
		}
	}
}

static void number_back_edges(const struct search *search)
{
	uint32_t *number_of = search->semi; /* not yet in use */

	for (uint32_t number = 1; number < search->tree->count; number++)
		number_of[search->tree->node[number]] = number;
	for (size_t i = 0; i < search->back_count; i++)
		search->back[i].to = number_of[search->back[i].to];
}

/* Drops the back edges that are to be ignored, and notes a sample of the crossings. Those of one
 * start are a run, as its numbers are. */
static bool review_back_edges(struct search *search, const struct rs_start *starts,
			      size_t start_count, const uint32_t *first_numbers)
{
	size_t kept = 0;
	size_t next = 0;
	uint32_t floor = 0;

	for (uint32_t start = 0; start < start_count; start++) {
		size_t crossings = 0;

		floor = starts[start].yields ? first_numbers[start] : floor;
		for (; next < search->back_count &&
		       search->back[next].from < first_numbers[start + 1];
		     next++) {
			struct back_edge edge = search->back[next];

			if (edge.to < floor || edge.to == edge.from)
				continue;
			search->back[kept++] = edge;
			if (edge.to < first_numbers[start] && crossings++ < CROSSINGS_PER_START &&
			    !rs_array_push(&search->tree->crossings,
					   (struct rs_crossing){ start, edge.to }))
				return false;
		}
	}
	search->back_count = kept;
	return true;
}

static bool search_all(struct search *search, const struct rs_start *starts, size_t start_count)
{
	RS_AUTO_FREE uint32_t *first_numbers = calloc(start_count + 1, sizeof *first_numbers);

	if (!first_numbers)
		return false;
	pack_visits(search);
	for (size_t i = 0; i < start_count; i++) {
		first_numbers[i] = search->tree->count;
		search_from(search, starts[i].node);
	}
	first_numbers[start_count] = search->tree->count;
	rs_table_free(&search->visits);
	rs_table_free(&search->stack);
	number_back_edges(search);
	return review_back_edges(search, starts, start_count, first_numbers);
}

/* Gives the sources of the edges into number w as sources[ends[w - 1]] up to sources[ends[w]]. */
static void sort_back_edges(const struct search *search, uint32_t *ends, uint32_t *sources)
{
	const struct back_edge *back = search->back;

	for (size_t i = 0; i < search->back_count; i++) {
		rs_prefetch(&ends[back[i + AHEAD].to]);
		ends[back[i].to]++;
	}
	for (uint32_t number = 0, sum = 0; number < search->tree->count; number++) {
		sum += ends[number];
		ends[number] = sum - ends[number];
	}
	for (size_t i = 0; i < search->back_count; i++) {
		rs_prefetch(&ends[back[i + AHEAD].to]);
		rs_prefetch(&sources[ends[back[i + AHEAD / 2].to]]);
		sources[ends[back[i].to]++] = back[i].from;
	}
}

/* The least semidominator among `from` and its ancestors above `limit`. Halves the path. */
static uint32_t evaluate(struct link *links, uint32_t from, uint32_t limit)
{
	uint32_t least = from;

	for (; from > limit; from = links[from].ancestor) {
		struct link *link = &links[from];

		if (link->ancestor > limit) {
			const struct link *above = &links[link->ancestor];

			*link = (struct link){ above->ancestor, above->least < link->least
									? above->least
									: link->least };
		}
		least = link->least < least ? link->least : least;
	}
	return least;
}

static bool find_semidominators(struct search *search)
{
	const struct rs_dominators *tree = search->tree;
	RS_AUTO_TABLE uint32_t *ends = rs_table_allocate(tree->count, sizeof *ends);
	RS_AUTO_TABLE uint32_t *sources =
		rs_table_allocate(search->back_count + 1, sizeof *sources);
	struct link *links = search->links;

	if (!ends || !sources)
		return false;
	sort_back_edges(search, ends, sources);
	for (uint32_t number = tree->count - 1; number > 0; number--) {
		uint32_t semi = tree->dominator[number];

		for (uint32_t i = ends[number]; i-- > ends[number - 1];) {
			if (i >= 2 * AHEAD) {
				rs_prefetch(&links[sources[i - 2 * AHEAD]]);
				rs_prefetch(&links[links[sources[i - AHEAD]].ancestor]);
				rs_prefetch(&links[links[links[sources[i - AHEAD / 2]].ancestor]
							   .ancestor]);
			}
			uint32_t least = evaluate(links, sources[i], number);

			semi = least < semi ? least : semi;
		}
		search->semi[number] = semi;
		links[number] = (struct link){ tree->dominator[number], semi };
	}
	return true;
}

/* Two lists that share their elements would make a plain climb quadratic. Skew-binary jumps, as in
 * Myers's random-access stacks, keep it logarithmic. */
static void climb_to_dominators(const struct search *search)
{
	struct jump {
		uint32_t to;
		uint32_t depth;
	} *jumps = (void *)search->links;
	uint32_t *dominator = search->tree->dominator;

	jumps[0] = (struct jump){ 0, 0 };
	for (uint32_t number = 1; number < search->tree->count; number++) {
		uint32_t above = dominator[number];

		while (above > search->semi[number])
			above = jumps[above].to > search->semi[number] ? jumps[above].to
								       : dominator[above];
		dominator[number] = above;

		struct jump near = jumps[above];
		struct jump far = jumps[near.to];

		jumps[number] = (struct jump){
			near.depth - far.depth == far.depth - jumps[far.to].depth ? far.to : above,
			near.depth + 1
		};
	}
}

int rs_dominators_find(struct rs_dominators *tree, const struct rs_digraph *graph,
		       const struct rs_start *starts, size_t start_count, struct rs_error *err)
{
	size_t most = (size_t)graph->nodes + 1;
	RS_CLEANUP(free_search)
	struct search search = {
		.tree = tree,
		.graph = graph,
		.visits = rs_table_allocate(most, sizeof(struct visit)),
		.reached = rs_table_allocate(most / 64 + 1, sizeof(uint64_t)),
		.stack = rs_table_allocate(most, sizeof(struct frame)),
		.links = rs_table_allocate(most, sizeof(struct link)),
		.semi = rs_table_allocate(most, sizeof(uint32_t)),
		.back = rs_table_allocate((size_t)graph->first[graph->nodes] + AHEAD,
					  sizeof(struct back_edge)),
	};

	tree->count = 1;
	tree->node = rs_table_allocate(most, sizeof *tree->node);
	tree->dominator = rs_table_allocate(most, sizeof *tree->dominator);
	if (!search.visits || !search.stack || !search.links || !search.semi || !search.back ||
	    !search.reached || !tree->node || !tree->dominator ||
	    !search_all(&search, starts, start_count) || !find_semidominators(&search))
		return rs_fail_memory(err);
	climb_to_dominators(&search);
	return RS_OK;
}

void rs_dominators_free(struct rs_dominators *tree)
{
	rs_table_free(&tree->node);
	rs_table_free(&tree->dominator);
	rs_array_free(&tree->crossings);
}
