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

static bool see_block(struct rs_observer *observer, const struct rs_target *target, uint32_t rank)
{
	struct gatherer *gatherer = (struct gatherer *)observer;
	uint64_t *bits = &gatherer->entered->bits[rank / 64];
	uint64_t bit = UINT64_C(1) << rank % 64;
	bool fresh = !(*bits & bit);

	if (!gatherer->found.target)
		gatherer->found.target = target->address;
	*bits |= bit;
	return fresh;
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
	if (layout && layout->size > 0 && count > 0 && holding.first < gatherer->limit)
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

	if (!entered->bits)
		entered->bits = calloc(types->heap->blocks.count / 64 + 1, sizeof *entered->bits);
	if (entered->bits)
		rs_walk_observe(types, layout, address, &gatherer.observer);
	types->failed |= !entered->bits;
	return gatherer.found;
}
