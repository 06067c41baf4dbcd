/* Tarjan's algorithm, without recursion. */
#include "libheap/findings/knots.h"

#include "libheap/graph/edges.h"
#include "libheap/graph/weak.h"

/* A block's order is 0 outside the structure and once its component is known. */
enum {
	UNVISITED = 1
};

struct rs_knot_visit {
	struct rs_reference_walk walk;
	uint64_t start;
	uint32_t lowest;
};

bool rs_counts_references(const struct rs_type *type)
{
	return strstr(type->name, "(make_shared)") || strstr(type->name, "_Sp_counted") ||
	       strstr(type->name, "shared_ptr") || RS_BEGINS(type->name, "Rc<", "Arc<");
}

static uint32_t *order_of(const struct rs_knots *knots, uint64_t start)
{
	return &knots->order[rs_blocks_rank(&knots->types->heap->blocks, start)];
}

static void enter(struct rs_knots *knots, uint64_t start)
{
	struct rs_knot_visit visit = { rs_references_of(knots->types->heap, start), start,
				       UNVISITED + ++knots->visited };

	*order_of(knots, start) = visit.lowest;
	knots->failed |= !rs_array_push(&knots->path, visit) || !rs_array_push(&knots->open, start);
}

static bool close_component(struct rs_knots *knots, uint64_t first)
{
	bool counted = false;
	size_t size = 0;

	for (uint64_t start = 0; start != first; size++) {
		start = knots->open.at[--knots->open.count];
		*order_of(knots, start) = 0;
		counted |= rs_counts_references(rs_type_of_block(knots->types, start));
	}
	return counted && size > 1;
}

static uint64_t search(struct rs_knots *knots, uint64_t from)
{
	uint64_t count = 0;

	for (enter(knots, from); !knots->failed && knots->path.count > 0;) {
		struct rs_knot_visit *visit = &knots->path.at[knots->path.count - 1];

		if (!rs_reference_next(&visit->walk)) {
			if (visit->lowest == *order_of(knots, visit->start))
				count += close_component(knots, visit->start);
			if (--knots->path.count > 0)
				visit[-1].lowest =
					(uint32_t)rs_min(visit[-1].lowest, visit->lowest);
			continue;
		}
		uint32_t order = *order_of(knots, visit->walk.target);

		if (order == 0 || rs_weakness_at(knots->types->heap, visit->walk.slot) != RS_STRONG)
			continue;
		if (order == UNVISITED)
			enter(knots, visit->walk.target);
		else
			visit->lowest = (uint32_t)rs_min(visit->lowest, order);
	}
	return count;
}

uint64_t rs_knots_count(struct rs_knots *knots, const struct rs_verdicts *verdicts,
			const struct rs_head *head)
{
	const uint64_t *held = &verdicts->indirect.at[head->held_at];

	if (!knots->order)
		knots->order = calloc(knots->types->heap->blocks.count, sizeof *knots->order);
	knots->failed |= !knots->order;
	if (knots->failed)
		return 0;
	for (size_t i = 0; i < head->held_blocks; i++)
		*order_of(knots, held[i]) = UNVISITED;
	uint64_t count = search(knots, head->start);

	for (size_t i = 0; !knots->failed && i < head->held_blocks; i++)
		count += *order_of(knots, held[i]) == UNVISITED ? search(knots, held[i]) : 0;
	return count;
}

void rs_knots_free(struct rs_knots *knots)
{
	free(knots->order);
	rs_array_free(&knots->path);
	rs_array_free(&knots->open);
}
