/* While many blocks wait, sweeps follow them in order of rank, and so read the links in order.
 * While few do, as along a list, a sweep would be mostly wasted, and a stack serves instead. */
#include "libheap/graph/spread.h"

#include <stdatomic.h>

#include "base/cache.h"
#include "base/table.h"
#include "base/team.h"

enum {
	BATCH = 64,
	SHARE = 256,      /* words of a bitmap that a thread takes at once */
	MOST_THREADS = 4, /* each costs a bitmap, and hides what it finds until the next sweep */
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

static size_t threads_for(const struct rs_spread *spread, size_t words)
{
	return rs_max(rs_min(rs_min(spread->jobs, MOST_THREADS), words / SHARE), 1);
}

bool rs_spread_open(struct rs_spread *spread, const struct rs_blocks *blocks)
{
	size_t words = words_for(blocks);

	spread->reached =
		rs_table_allocate(threads_for(spread, words) * words + 1, sizeof *spread->reached);
	spread->followed = calloc(words, sizeof *spread->followed);
	spread->stack = calloc(places_for(blocks), sizeof *spread->stack);
	return spread->reached && spread->followed && spread->stack;
}

void rs_spread_free(struct rs_spread *spread)
{
	rs_table_free(&spread->reached);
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
		__atomic_store_n(&flood->reasons[rank], RS_REASON_INTERIOR, __ATOMIC_RELAXED);
	return false;
}

/* Takes the blocks that wait, from the bitmaps' word `*index` on, as long as 64 more would fit. */
static size_t take_waiting(const struct flood *flood, size_t *index, size_t end,
			   uint32_t ranks[4 * BATCH])
{
	size_t count = 0;

	for (; *index < end && count <= 4 * BATCH - 64; ++*index) {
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

/* How many edges a block has is as good as random, so no branch asks unless they are many. */
static void follow(const struct flood flood, const uint32_t *ranks, size_t count)
{
	const struct rs_links links = *flood.spread.links;
	uint32_t few[4 * BATCH * RS_LINKS_SLACK];
	size_t total = 0;

	prefetch_edges(&links, ranks, count);
	for (size_t i = 0; i < count; i++) {
		uint32_t at = links.first[ranks[i]];
		uint32_t end = links.first[ranks[i] + 1];

		for (; end - at > RS_LINKS_SLACK; at++)
			meet(&flood, links.edges[at]);
		memcpy(few + total, links.edges + at, RS_LINKS_SLACK * sizeof *few);
		total += end - at;
	}
	for (size_t i = 0; i < total; i++)
		meet(&flood, few[i]);
}

struct sweep {
	const struct flood *flood;
	atomic_size_t next; /* word of the bitmaps */
};

/* Each thread marks in a bitmap of its own, since a shared one would not stay in any cache. */
static void sweep_as_member(void *context, size_t member)
{
	struct sweep *sweep = context;
	struct flood flood = *sweep->flood;
	uint32_t ranks[4 * BATCH];

	flood.spread.reached += member * flood.words;
	for (size_t index; (index = atomic_fetch_add(&sweep->next, SHARE)) < flood.words;)
		for (size_t end = rs_min(index + SHARE, flood.words); index < end;)
			follow(flood, ranks, take_waiting(&flood, &index, end, ranks));
}

static void sweep(const struct flood *flood)
{
	uint64_t *reached = flood->spread.reached;
	size_t words = flood->words;
	size_t threads = threads_for(&flood->spread, words);

	for (size_t member = 1; member < threads; member++)
		memcpy(reached + member * words, reached, words * sizeof *reached);
	rs_team_run(threads, sweep_as_member, &(struct sweep){ .flood = flood });
	for (size_t member = 1; member < threads; member++)
		for (size_t i = 0; i < words; i++)
			reached[i] |= reached[member * words + i];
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

static void mark_tile(const void *reached, const struct rs_tile *tile)
{
	for (size_t i = 0; i < tile->cell_count; i++)
		if (tile->cells[i].starts)
			copy_marks(reached, &tile->cells[i]);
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
	if (memcmp(spread->reached, spread->followed, flood.words * sizeof *spread->reached) == 0)
		return;
	while (!finish_by_stack(&flood))
		sweep(&flood);
	rs_blocks_share_tiles(blocks, spread->jobs, mark_tile, spread->reached);
}
