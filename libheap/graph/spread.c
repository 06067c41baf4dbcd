/* While many blocks wait, sweeps follow them in order of rank, and so read the links in order.
 * While few do, as along a list, a sweep would be mostly wasted, and a stack serves instead. */
#include "libheap/graph/spread.h"

#include "base/cache.h"

enum {
	BATCH = 64,
	BLOCKS_PER_PLACE = 256 /* on the stack; so a full one pays for a sweep */
};

struct flood {
	struct rs_spread spread;
	size_t words;     /* of a bitmap */
	size_t places;    /* on the stack */
	uint32_t weakest; /* edges below this mark their target */
	uint8_t *reasons;
};

static size_t words_for(const struct rs_blocks *blocks)
{
	return blocks->count / 64 + 1;
}

static size_t places_for(const struct rs_blocks *blocks)
{
	return blocks->count / BLOCKS_PER_PLACE + 8;
}

bool rs_spread_open(struct rs_spread *spread, const struct rs_blocks *blocks)
{
	spread->reached = calloc(words_for(blocks) + 1, sizeof *spread->reached);
	spread->followed = calloc(words_for(blocks), sizeof *spread->followed);
	spread->stack = calloc(places_for(blocks), sizeof *spread->stack);
	return spread->reached && spread->followed && spread->stack;
}

void rs_spread_free(struct rs_spread *spread)
{
	free(spread->reached);
	free(spread->followed);
	free(spread->stack);
}

/* Whether the edge is the first to mark its target. */
static inline bool meet(const struct flood *flood, uint32_t edge)
{
	uint32_t rank = edge & RS_RANK_MASK;
	uint64_t *bits = &flood->spread.reached[rank / 64];
	bool fresh = !(*bits >> rank % 64 & 1);

	if (edge < flood->weakest) {
		*bits |= UINT64_C(1) << rank % 64;
		return fresh;
	}
	if (fresh && edge >> RS_KIND_SHIFT == RS_TO_INTERIOR)
		flood->reasons[rank] = RS_REASON_INTERIOR;
	return false;
}

/* Takes the blocks that wait, from the bitmaps' word `*index` on, as long as 64 more would fit. */
static size_t take_waiting(const struct flood *flood, size_t *index, uint32_t ranks[4 * BATCH])
{
	size_t count = 0;

	for (; *index < flood->words && count <= 4 * BATCH - 64; ++*index) {
		uint64_t left = flood->spread.reached[*index] & ~flood->spread.followed[*index];

		flood->spread.followed[*index] |= left;
		for (; left != 0; left &= left - 1)
			ranks[count++] = (uint32_t)*index * 64 + (uint32_t)__builtin_ctzll(left);
	}
	return count;
}

static void prefetch_edges(const struct rs_links *links, const uint32_t *ranks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		rs_prefetch(&links->edges[links->first[ranks[i]]]);
}

/* Gives the number of blocks that it has followed. */
static size_t sweep(struct flood flood)
{
	const struct rs_links links = *flood.spread.links;
	uint32_t ranks[4 * BATCH];
	size_t total = 0;

	for (size_t index = 0, count; (count = take_waiting(&flood, &index, ranks)) > 0;
	     total += count) {
		prefetch_edges(&links, ranks, count);
		for (size_t i = 0; i < count; i++)
			for (uint32_t at = links.first[ranks[i]], end = links.first[ranks[i] + 1];
			     at < end; at++)
				meet(&flood, links.edges[at]);
	}
	return total;
}

/* Follows the stack's `top` blocks, and all that they lead to. False if the stack had no place for
 * some, which are left waiting. */
static bool descend(struct flood flood, size_t top)
{
	const struct rs_links links = *flood.spread.links;
	uint32_t *stack = flood.spread.stack;
	uint32_t ranks[BATCH];
	bool full = false;

	while (top > 0 && !full) {
		size_t count = rs_min(top, BATCH);

		top -= count;
		memcpy(ranks, stack + top, count * sizeof *ranks);
		prefetch_edges(&links, ranks, count);
		for (size_t i = 0; i < count; i++) {
			flood.spread.followed[ranks[i] / 64] |= UINT64_C(1) << ranks[i] % 64;
			for (uint32_t at = links.first[ranks[i]]; at < links.first[ranks[i] + 1];
			     at++) {
				stack[top] = links.edges[at] & RS_RANK_MASK;
				top += meet(&flood, links.edges[at]);
				full |= top == flood.places;
				top -= top == flood.places;
			}
		}
	}
	return !full;
}

/* False if more are waiting than the stack has places for, or come to. */
static bool finish_by_stack(const struct flood *flood)
{
	size_t top = 0;

	for (size_t i = 0; i < flood->words; i++)
		for (uint64_t left = flood->spread.reached[i] & ~flood->spread.followed[i];
		     left != 0; left &= left - 1) {
			if (top + 1 == flood->places)
				return false;
			flood->spread.stack[top++] =
				(uint32_t)i * 64 + (uint32_t)__builtin_ctzll(left);
		}
	return descend(*flood, top);
}

static void copy_marks(const uint64_t *reached, struct rs_cell *cell)
{
	uint64_t shift = cell->rank % 64;
	uint64_t bits = reached[cell->rank / 64] >> shift | reached[cell->rank / 64 + 1]
								    << 1 << (63 - shift);
	int count = __builtin_popcountll(cell->starts);

	if (count < 64 && ~bits << 1 << (63 - count) == 0) {
		cell->marks = cell->starts;
		return;
	}
	for (uint64_t left = cell->starts; left != 0; left &= left - 1, bits >>= 1)
		cell->marks |= left & -left & -(bits & 1);
}

void rs_spread_run(const struct rs_spread *spread, const struct rs_blocks *blocks, bool interior,
		   uint8_t *reasons)
{
	struct flood flood = { .spread = *spread,
			       .words = words_for(blocks),
			       .places = places_for(blocks),
			       .weakest = (uint32_t)(interior ? RS_LIKE_LEFTOVER : RS_TO_INTERIOR)
					  << RS_KIND_SHIFT };

	flood.reasons = reasons;
	if (sweep(flood) == 0)
		return;
	while (!finish_by_stack(&flood))
		sweep(flood);
	for (size_t i = 0; i < blocks->tiles.count; i++)
		for (size_t k = 0; k < blocks->tiles.at[i]->cell_count; k++)
			if (blocks->tiles.at[i]->cells[k].starts)
				copy_marks(spread->reached, &blocks->tiles.at[i]->cells[k]);
}
