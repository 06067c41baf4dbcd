/* Semidominators as Lengauer and Tarjan define them, then each dominator as the nearest ancestor
 * of the parent that is not below the semidominator. */
#include "libheap/graph/dominators.h"

#include "base/cache.h"
#include "base/table.h"
#include "base/util.h"

enum {
	BINS = 512,
	PATHS_AT_ONCE = 256,
	MOST_TURNS = 8 /* paths that run together would each pay for the whole way */
};

/* A path up the search's tree. */
struct link {
	uint32_t ancestor;
	uint32_t least; /* semidominator, on the way from its start up to below `ancestor` */
};

/* The back edges into number w come from sources[ends[w - 1]] up to sources[ends[w]]. */
struct arrivals {
	uint32_t *ends;
	uint32_t *sources;
};

/* Turns counts into the places where each one's items begin. */
static void sum_before(uint32_t *counts, size_t size)
{
	for (uint32_t i = 0, sum = 0; i < size; i++) {
		sum += counts[i];
		counts[i] = sum - counts[i];
	}
}

/* A rough sort, so that the exact one stays within the cache. */
static bool bin_back_edges(struct rs_preorder *order)
{
	RS_AUTO_TABLE struct rs_back_edge *unsorted = order->back;
	uint32_t places[BINS] = { 0 };
	int shift = 0;

	order->back = rs_table_allocate(order->back_count + 1, sizeof *order->back);
	if (!order->back)
		return false;
	while (order->count >> shift >= BINS)
		shift++;
	for (size_t i = 0; i < order->back_count; i++)
		places[unsorted[i].to >> shift]++;
	sum_before(places, BINS);
	for (size_t i = 0; i < order->back_count; i++)
		order->back[places[unsorted[i].to >> shift]++] = unsorted[i];
	return true;
}

static void sort_back_edges(const struct rs_preorder *order, struct arrivals arrivals)
{
	const struct rs_back_edge *back = order->back;

	for (size_t i = 0; i < order->back_count; i++)
		arrivals.ends[back[i].to]++;
	sum_before(arrivals.ends, order->count);
	for (size_t i = 0; i < order->back_count; i++)
		arrivals.sources[arrivals.ends[back[i].to]++] = back[i].from;
}

static inline struct link join(struct link lower, struct link upper)
{
	return (struct link){ upper.ancestor,
			      upper.least < lower.least ? upper.least : lower.least };
}

/* The least semidominator on `path` and on from there, above `limit`. Halves what it walks. */
static uint32_t evaluate(struct link *links, struct link path, uint32_t limit)
{
	while (path.ancestor > limit) {
		struct link *link = &links[path.ancestor];

		if (link->ancestor > limit)
			*link = join(*link, links[link->ancestor]);
		path = join(path, *link);
	}
	return path.least;
}

/* Begins evaluate() for many sources, and leaves in `paths` how far each has come. One path is a
 * chain of cache misses, but those of many overlap if they take turns. */
static void begin_paths(struct link *links, const uint32_t *sources, uint32_t count, uint32_t limit,
			struct link paths[PATHS_AT_ONCE])
{
	uint32_t open[PATHS_AT_ONCE] = { 0 };
	uint32_t below[PATHS_AT_ONCE] = { 0 }; /* the link of 0 is never followed */
	uint32_t left = 0;

	for (uint32_t i = 0; i < count; i++) {
		rs_prefetch(&links[sources[i]]);
		paths[i] = (struct link){ sources[i], sources[i] };
		open[left] = i;
		left += sources[i] > limit;
	}
	for (int turn = 0; turn < MOST_TURNS && left > 0; turn++) {
		count = left;
		left = 0;
		for (uint32_t k = 0; k < count; k++) {
			uint32_t i = open[k];
			uint32_t at = paths[i].ancestor;
			struct link link = links[at];
			struct link *last = &links[links[below[i]].ancestor == at ? below[i] : 0];

			rs_prefetch(&links[link.ancestor]);
			*last = join(*last, link);
			paths[i] = join(paths[i], link);
			below[i] = at;
			open[left] = i;
			left += link.ancestor > limit;
		}
	}
}

/* Leaves each semidominator in place of `ends`. */
static void find_semidominators(const struct rs_preorder *order, struct arrivals arrivals,
				struct link *links)
{
	struct link paths[PATHS_AT_ONCE] = { 0 };

	for (uint32_t number = order->count - 1; number > 0; number--) {
		uint32_t semi = order->parent[number];

		for (uint32_t i = arrivals.ends[number]; i-- > arrivals.ends[number - 1];) {
			uint32_t place = i % PATHS_AT_ONCE;

			if (place == PATHS_AT_ONCE - 1 || i + 1 == order->back_count)
				begin_paths(links, &arrivals.sources[i - place], place + 1, number,
					    paths);
			uint32_t least = evaluate(links, paths[place], number);

			semi = least < semi ? least : semi;
		}
		arrivals.ends[number] = semi;
		links[number] = (struct link){ order->parent[number], semi };
	}
}

/* Two lists that share their elements would make a plain climb quadratic. Skew-binary jumps, as in
 * Myers's random-access stacks, keep it logarithmic. */
static void climb_to_dominators(const struct rs_preorder *order, const uint32_t *semi, void *room)
{
	struct jump {
		uint32_t to;
		uint32_t depth;
	} *jumps = room;
	uint32_t *dominator = order->parent;

	jumps[0] = (struct jump){ 0, 0 };
	for (uint32_t number = 1; number < order->count; number++) {
		uint32_t above = dominator[number];

		while (above > semi[number])
			above = jumps[above].to > semi[number] ? jumps[above].to : dominator[above];
		dominator[number] = above;

		struct jump near = jumps[above];
		struct jump far = jumps[near.to];

		jumps[number] = (struct jump){
			near.depth - far.depth == far.depth - jumps[far.to].depth ? far.to : above,
			near.depth + 1
		};
	}
}

bool rs_dominators_find(struct rs_preorder *order)
{
	RS_AUTO_TABLE uint32_t *ends = rs_table_allocate(order->count, sizeof *ends);
	RS_AUTO_TABLE uint32_t *sources = rs_table_allocate(order->back_count + 1, sizeof *sources);
	RS_AUTO_TABLE struct link *links = rs_table_allocate(order->count, sizeof *links);

	if (!ends || !sources || !links || !bin_back_edges(order))
		return false;
	sort_back_edges(order, (struct arrivals){ ends, sources });
	rs_table_free(&order->back);
	find_semidominators(order, (struct arrivals){ ends, sources }, links);
	climb_to_dominators(order, ends, links);
	return true;
}
