#include "libheap/contents/holdings.h"

#include "libheap/types/walk.h"

enum {
	MOST_STEPS = 4 /* that one container gives its elements' parts */
};

struct gatherer {
	struct rs_observer observer;
	struct rs_types *types;
	struct rs_entered *entered;
	uint64_t limit;
	struct rs_holdings found;
	struct tally {
		const char *step;
		uint64_t count;
	} tallies[MOST_STEPS];
};

/* A bit for a block's start, which most are; a pool's parts go by their addresses. */
static bool is_fresh(struct gatherer *gatherer, uint64_t address)
{
	const struct rs_blocks *blocks = &gatherer->types->heap->blocks;
	struct rs_entered *entered = gatherer->entered;

	if (rs_blocks_find(blocks, address) != address)
		return !rs_map_find(&entered->others, &address, sizeof address) &&
		       rs_map_add(&entered->others, &address, sizeof address, &address, 0);
	uint32_t rank = rs_blocks_rank(blocks, address);
	uint64_t bit = UINT64_C(1) << rank % 64;
	bool fresh = !(entered->blocks[rank / 64] & bit);

	entered->blocks[rank / 64] |= bit;
	return fresh;
}

static bool is_mapped(const struct gatherer *gatherer, uint64_t address, uint64_t count,
		      uint64_t each)
{
	const struct rs_mappings *mappings = &gatherer->types->heap->subject->image->mappings;
	const struct rs_mapping *mapping = rs_mappings_find(mappings, address);

	return mapping &&
	       count <= (rs_max(mapping->range.end, rs_mappings_area(mappings, address).end) -
			 address) /
				each;
}

static bool see_block(struct rs_observer *observer, const struct rs_target *target)
{
	struct gatherer *gatherer = (struct gatherer *)observer;
	bool there = is_mapped(gatherer, target->address, target->size, 1) &&
		     is_fresh(gatherer, target->address);

	if (!gatherer->found.target)
		gatherer->found.target = target->address;
	gatherer->found.broken |=
		!there && target->address != 0 &&
		(target->layout->role == RS_ROLE_NODE || target->filling.entries > 0);
	return there;
}

static struct tally *tally_of(struct gatherer *gatherer, const char *step)
{
	struct tally *tally = gatherer->tallies;

	while (tally < gatherer->tallies + MOST_STEPS - 1 && tally->step &&
	       strcmp(tally->step, step) != 0)
		tally++;
	tally->step = step;
	return tally;
}

static void see_values(struct rs_observer *observer, const char *step,
		       struct rs_layout_of_type *layout, uint64_t address, uint64_t count)
{
	struct gatherer *gatherer = (struct gatherer *)observer;
	struct rs_holdings *found = &gatherer->found;
	struct rs_holding holding = { step, layout, address, count, 0 };

	if (rs_holding_is_elements(&holding)) {
		struct tally *tally = tally_of(gatherer, step);

		holding.first = tally->count;
		tally->count += count;
		found->has_elements = true;
		found->elements = rs_max(found->elements, tally->count);
	}
	found->vacant |= !layout;
	if (!layout || layout->size == 0 || count == 0 || holding.first >= gatherer->limit)
		return;
	if (!is_mapped(gatherer, address, count, layout->size))
		found->broken = true;
	else
		gatherer->types->failed |= !rs_array_push(found, holding);
}

static void see_pointer(struct rs_observer *observer, uint64_t word)
{
	struct rs_holdings *found = &((struct gatherer *)observer)->found;

	found->target = found->target ? found->target : word;
	found->points = true;
}

static void see_members(struct rs_observer *observer)
{
	((struct gatherer *)observer)->found.plain = true;
}

struct rs_holdings rs_holdings_of(struct rs_types *types, struct rs_layout_of_type *layout,
				  uint64_t address, uint64_t limit, struct rs_entered *entered)
{
	struct gatherer gatherer = { { see_block, see_values, see_pointer, see_members },
				     .types = types,
				     .entered = entered,
				     .limit = limit };
	const struct rs_layout_of_type *part = layout->held[0];

	if (!entered->blocks)
		entered->blocks =
			calloc(types->heap->blocks.count / 64 + 1, sizeof *entered->blocks);
	if (entered->blocks)
		rs_walk_observe(types, layout, address, &gatherer.observer);
	types->failed |= !entered->blocks;
	/* An empty container says nothing, but has a layout for its storage or its nodes. */
	gatherer.found.has_elements |=
		part && (part->role == RS_ROLE_STORAGE || part->role == RS_ROLE_NODE);
	return gatherer.found;
}

void rs_entered_free(struct rs_entered *entered)
{
	free(entered->blocks);
	rs_map_free(&entered->others);
}
