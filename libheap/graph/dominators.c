/* Semidominators as Lengauer and Tarjan define them, then each dominator as the nearest ancestor
 * of the parent that is not below the semidominator. */
#include "libheap/graph/dominators.h"

#include <string.h>

#include "base/cache.h"
#include "base/table.h"
#include "base/util.h"

enum {
	TURNS = 2 /* out of the source's bin, and then out of that which its subtree hangs from */
};

/* A path up the search's tree. */
struct link {
	uint32_t ancestor;
	uint32_t least; /* semidominator, on the way from its start up to below `ancestor` */
};

/* The numbers are taken a bin at a time, from the last. What lies in later bins is settled, so that
 * paths through them can be followed in any order, and the rest stays within the cache. */
struct finder {
	const uint32_t *parent;
	struct rs_back_edges *back;
	struct link *links;
	uint32_t *semi;
	uint32_t first; /* of the bin's numbers */
	uint32_t last;
	/* By number, from `first`: a list of the back edges whose paths go on within the bin. In
	 * these, `from` is how far the path has come, and `to` is the index of the next, or 0. */
	uint32_t *unfinished;
};

static inline struct link join(struct link lower, struct link upper)
{
	return (struct link){ upper.ancestor,
			      upper.least < lower.least ? upper.least : lower.least };
}

/* Goes on with `path` while it is above `limit`. Halves what it walks. */
static inline struct link evaluate(struct link *links, struct link path, uint32_t limit)
{
	while (path.ancestor > limit) {
		struct link *link = &links[path.ancestor];

		if (link->ancestor > limit)
			*link = join(*link, links[link->ancestor]);
		path = join(path, *link);
	}
	return path;
}

/* One path is a chain of cache misses, but those of many overlap if they take turns. */
static void cross_later_bins(const struct finder *finder, const struct rs_back_edge *edges,
			     uint32_t count, struct link paths[RS_SHEET])
{
	struct link *links = finder->links;
	uint32_t last = finder->last;
	uint32_t open[RS_SHEET] = { 0 };
	uint32_t left = 0;

	for (uint32_t i = 0; i < count; i++) {
		rs_prefetch(&links[rs_max(edges[i].from, last)]);
		paths[i] = (struct link){ edges[i].from, edges[i].from };
		open[left] = i;
		left += edges[i].from > last;
	}
	for (int turn = 0; turn < TURNS; turn++) {
		count = left;
		left = 0;
		for (uint32_t k = 0; k < count; k++) {
			uint32_t i = open[k];

			paths[i] = join(paths[i], links[paths[i].ancestor]);
			rs_prefetch(&links[rs_max(paths[i].ancestor, last)]);
			open[left] = i;
			left += paths[i].ancestor > last;
		}
	}
	for (uint32_t k = 0; k < left; k++)
		paths[open[k]] = evaluate(links, paths[open[k]], last);
}

static void begin_sheet(const struct finder *finder, uint32_t sheet, uint32_t count)
{
	struct rs_back_edge *edges = &finder->back->at[(size_t)sheet * RS_SHEET];
	struct link paths[RS_SHEET];

	cross_later_bins(finder, edges, count, paths);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t to = edges[i].to;
		uint32_t *list = &finder->unfinished[to - finder->first];
		uint32_t goes_on =
			-(uint32_t)(paths[i].ancestor > to); /* a branch is a coin toss */

		finder->semi[to] = (uint32_t)rs_min(finder->semi[to], paths[i].least);
		edges[i] = (struct rs_back_edge){ *list, paths[i].ancestor };
		*list = (*list & ~goes_on) | ((sheet * RS_SHEET + i) & goes_on);
	}
}

/* Leaves each link leading out of the bin. */
static void finish_bin(const struct finder *finder)
{
	const struct rs_back_edge *edges = finder->back->at;
	struct link *links = finder->links;
	uint32_t first = finder->first;

	for (uint32_t number = finder->last; number >= first; number--) {
		uint32_t semi = finder->semi[number];

		for (uint32_t i = finder->unfinished[number - first]; i != 0; i = edges[i].to)
			semi = evaluate(links, (struct link){ edges[i].from, semi }, number).least;
		finder->semi[number] = semi;
		links[number] = (struct link){ finder->parent[number], semi };
	}
	for (uint32_t number = first; number <= finder->last; number++) {
		uint32_t above = links[number].ancestor;

		links[number] = join(links[number], links[above >= first ? above : number]);
	}
}

static void find_semidominators(struct finder *finder, uint32_t count)
{
	const struct rs_back_edges *back = finder->back;

	for (finder->last = count - 1; finder->last > 0; finder->last = finder->first - 1) {
		uint32_t bin = finder->last >> back->shift;
		uint32_t end = back->ends[bin];

		finder->first = (uint32_t)rs_max(bin << back->shift, 1);
		size_t size = (finder->last - finder->first + 1) * sizeof(uint32_t);

		memcpy(&finder->semi[finder->first], &finder->parent[finder->first], size);
		memset(finder->unfinished, 0, size);
		for (uint32_t sheet = end ? (end - 1) / RS_SHEET : 0; sheet != 0;
		     sheet = back->older[sheet])
			begin_sheet(finder, sheet,
				    (uint32_t)rs_min(end - sheet * RS_SHEET, RS_SHEET));
		finish_bin(finder);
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
	RS_AUTO_TABLE uint32_t *semi = rs_table_allocate(order->count, sizeof *semi);
	RS_AUTO_TABLE struct link *links = rs_table_allocate(order->count, sizeof *links);
	RS_AUTO_TABLE uint32_t *unfinished =
		rs_table_allocate((size_t)1 << order->back.shift, sizeof *unfinished);
	struct finder finder = { order->parent, &order->back, links, semi,
				 .unfinished = unfinished };

	if (!semi || !links || !unfinished)
		return false;
	find_semidominators(&finder, order->count);
	rs_table_free(&order->back.at);
	climb_to_dominators(order, semi, links);
	return true;
}
