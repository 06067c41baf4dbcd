#include "libheap/graph/spread.h"

#include "base/cache.h"
#include "base/table.h"

enum {
	BATCH = 256
};

struct flood {
	const struct rs_links *links;
	uint64_t *reached;
	uint32_t weakest; /* edges below this mark their target */
	uint8_t *reasons;
	struct {
		RS_ARRAY_OF(uint32_t);
	} stack; /* reached, and still to be followed */
};

bool rs_spread_open(struct rs_spread *spread, const struct rs_blocks *blocks)
{
	spread->seeds = calloc(blocks->count / 64 + 2, sizeof *spread->seeds);
	spread->reached = rs_table_allocate(blocks->count / 64 + 2, sizeof *spread->reached);
	return spread->seeds && spread->reached;
}

void rs_spread_free(struct rs_spread *spread)
{
	free(spread->seeds);
	rs_table_free(&spread->reached);
}

/* The stack has room for them. Whether a target is new is as good as random, so no branch asks. */
static inline size_t follow(const struct flood *flood, const uint32_t *edge, const uint32_t *end,
			    size_t count)
{
	for (; edge < end; edge++) {
		uint32_t rank = *edge & RS_RANK_MASK;
		uint64_t *bits = &flood->reached[rank / 64];
		uint64_t fresh = ~*bits >> rank % 64 & 1;

		if (*edge < flood->weakest) {
			flood->stack.at[count] = rank;
			count += fresh;
			*bits |= UINT64_C(1) << rank % 64;
		} else if (fresh && *edge >> RS_KIND_SHIFT == RS_TO_INTERIOR) {
			flood->reasons[rank] = RS_REASON_INTERIOR;
		}
	}
	return count;
}

/* A block costs two cache misses, which a batch takes together. */
static bool follow_batch(struct flood *flood)
{
	const struct rs_links *links = flood->links;
	size_t count = rs_min(flood->stack.count, BATCH);
	const uint32_t *ranks = flood->stack.at + (flood->stack.count -= count);
	uint32_t firsts[BATCH];
	uint32_t ends[BATCH];
	size_t edges = 0;

	for (size_t i = 0; i < count; i++) {
		firsts[i] = links->first[ranks[i]];
		ends[i] = links->first[ranks[i] + 1];
		edges += ends[i] - firsts[i];
	}
	for (size_t i = 0; i < count; i++)
		rs_prefetch(&links->edges[firsts[i]]);
	if (!rs_array_reserve(&flood->stack, flood->stack.count + edges))
		return false;
	size_t top = flood->stack.count;

	for (size_t i = 0; i < count; i++)
		top = follow(flood, &links->edges[firsts[i]], &links->edges[ends[i]], top);
	flood->stack.count = top;
	return true;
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

bool rs_spread_run(const struct rs_spread *spread, const struct rs_blocks *blocks, bool interior,
		   uint8_t *reasons)
{
	struct flood flood = { .links = spread->links,
			       .reached = spread->reached,
			       .weakest = (uint32_t)(interior ? RS_LIKE_LEFTOVER : RS_TO_INTERIOR)
					  << RS_KIND_SHIFT };
	size_t words = blocks->count / 64 + 1;
	uint64_t any = 0;
	bool done = true;

	flood.reasons = reasons;
	for (size_t i = 0; i < words; i++) {
		spread->reached[i] |= spread->seeds[i];
		any |= spread->seeds[i];
	}
	for (size_t i = 0; done && i < words; i++) {
		for (uint64_t *left = &spread->seeds[i]; done && *left != 0; *left &= *left - 1)
			done = rs_array_push(&flood.stack,
					     (uint32_t)i * 64 + (uint32_t)__builtin_ctzll(*left));
		while (done && flood.stack.count > (i + 1 < words ? BATCH : 0))
			done = follow_batch(&flood);
	}
	rs_array_free(&flood.stack);
	for (size_t i = 0; any && i < blocks->tiles.count; i++)
		for (size_t k = 0; k < blocks->tiles.at[i]->cell_count; k++)
			if (blocks->tiles.at[i]->cells[k].starts)
				copy_marks(spread->reached, &blocks->tiles.at[i]->cells[k]);
	return done;
}
