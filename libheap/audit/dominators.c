/* Semidominators as Lengauer and Tarjan define them, then each dominator as the nearest ancestor
 * of the parent that is not below the semidominator. The time goes into cache misses, hence the
 * packed records and the prefetching. */
#include "libheap/audit/dominators.h"

#include "base/table.h"
#include "base/util.h"

enum {
	INLINE_EDGES = 3,
	AHEAD = 16,
	CROSSINGS_PER_START = 64
};

#define NO_EDGE UINT32_MAX
#define MORE_EDGES (UINT32_MAX - 1)

/* All that the search needs of a node, in one cache line. */
struct visit {
	uint32_t number; /* 0 until it is reached */
	/* Padded with NO_EDGE; or where they begin, their number, and MORE_EDGES. */
	uint32_t edges[INLINE_EDGES];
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
	uint32_t to;
	uint32_t from;
};

struct search {
	struct rs_dominators *tree;
	const struct rs_digraph *graph;
	struct visit *visits;
	struct frame *stack;
	struct link *links;
	uint32_t *semi;
	struct back_edge *back;
	size_t back_count;
	uint32_t floor; /* edges to lower numbers are ignored */
};

static void free_search(struct search *search)
{
	rs_table_free(&search->visits);
	rs_table_free(&search->stack);
	rs_table_free(&search->links);
	rs_table_free(&search->semi);
	rs_table_free(&search->back);
}

static void pack_visits(const struct search *search)
{
	const struct rs_digraph *graph = search->graph;

	for (uint32_t node = 0; node < graph->nodes; node++) {
		uint32_t first = graph->first[node];
		uint32_t degree = graph->first[node + 1] - first;
		struct visit visit = { 0, { first, degree, MORE_EDGES } };

		for (uint32_t i = 0; degree <= INLINE_EDGES && i < INLINE_EDGES; i++)
			visit.edges[i] = i < degree ? graph->edges[first + i] : NO_EDGE;
		search->visits[node] = visit;
	}
}

static inline struct frame enter(struct search *search, uint32_t node, uint32_t parent)
{
	struct visit *visit = &search->visits[node];
	struct frame frame = { search->tree->count++, 0, visit->edges };

	for (uint32_t i = 0; i < INLINE_EDGES; i++)
		frame.left += visit->edges[i] != NO_EDGE;
	if (visit->edges[INLINE_EDGES - 1] == MORE_EDGES) {
		frame.left = visit->edges[1];
		frame.next = &search->graph->edges[visit->edges[0]];
	}
	visit->number = frame.number;
	search->tree->node[frame.number] = node;
	search->tree->dominator[frame.number] = parent;
	for (uint32_t i = 0; i < frame.left && i < AHEAD; i++)
		__builtin_prefetch(&search->visits[frame.next[i]]);
	return frame;
}

/* Leaves each node's parent in `dominator`, and every other edge in `back`. */
static bool search_from(struct search *search, uint32_t start, uint32_t node)
{
	struct frame frame = enter(search, node, 0);
	uint32_t first = frame.number;
	size_t crossings = 0;

	for (size_t depth = 0; frame.left > 0 || depth > 0;) {
		if (frame.left == 0) {
			frame = search->stack[--depth];
			if (depth >= AHEAD / 2)
				__builtin_prefetch(
					&search->visits[*search->stack[depth - AHEAD / 2].next]);
			if (depth >= AHEAD)
				__builtin_prefetch(search->stack[depth - AHEAD].next);
		}
		uint32_t target = *frame.next++;
		uint32_t number = search->visits[target].number;

		if (--frame.left >= AHEAD)
			__builtin_prefetch(&search->visits[frame.next[AHEAD - 1]]);
		if (number == 0) {
			search->stack[depth] = frame;
			depth += frame.left > 0;
			frame = enter(search, target, frame.number);
		} else if (number >= search->floor && number != frame.number) {
			search->back[search->back_count++] =
				(struct back_edge){ number, frame.number };
			if (number < first && crossings++ < CROSSINGS_PER_START &&
			    !rs_array_push(&search->tree->crossings,
					   (struct rs_crossing){ start, number }))
				return false;
		}
	}
	return true;
}

/* Gives the sources of the edges into number w as sources[ends[w - 1]] up to sources[ends[w]]. */
static void sort_back_edges(const struct search *search, uint32_t *ends, uint32_t *sources)
{
	const struct back_edge *back = search->back;

	for (size_t i = 0; i < search->back_count; i++) {
		__builtin_prefetch(&ends[back[i + AHEAD].to]);
		ends[back[i].to]++;
	}
	for (uint32_t number = 0, sum = 0; number < search->tree->count; number++) {
		sum += ends[number];
		ends[number] = sum - ends[number];
	}
	for (size_t i = 0; i < search->back_count; i++) {
		__builtin_prefetch(&ends[back[i + AHEAD].to]);
		__builtin_prefetch(&sources[ends[back[i + AHEAD / 2].to]]);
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
				__builtin_prefetch(&links[sources[i - 2 * AHEAD]]);
				__builtin_prefetch(&links[links[sources[i - AHEAD]].ancestor]);
				__builtin_prefetch(
					&links[links[links[sources[i - AHEAD / 2]].ancestor]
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
	    !tree->node || !tree->dominator)
		return rs_fail_memory(err);
	pack_visits(&search);
	for (uint32_t i = 0; i < start_count; i++) {
		if (starts[i].yields)
			search.floor = tree->count;
		if (!search_from(&search, i, starts[i].node))
			return rs_fail_memory(err);
	}
	rs_table_free(&search.visits);
	rs_table_free(&search.stack);
	if (!find_semidominators(&search))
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
