#include "libheap/graph/weak.h"

#include "base/table.h"
#include "libheap/graph/edges.h"
#include "libheap/graph/passers.h"

static int compare_slots(const void *left, const void *right)
{
	return rs_compare(((const struct rs_weak_slot *)left)->slot,
			  ((const struct rs_weak_slot *)right)->slot);
}

static bool slot_precedes(const void *item, uint64_t slot)
{
	return ((const struct rs_weak_slot *)item)->slot < slot;
}

enum rs_weakness rs_weakness_at(const struct rs_heap *heap, uint64_t slot)
{
	size_t index = rs_array_bisect(&heap->weak, slot_precedes, slot);

	return index < heap->weak.count && heap->weak.at[index].slot == slot
		       ? heap->weak.at[index].weakness
		       : RS_STRONG;
}

static bool add_weak_edge(struct rs_digraph *graph, uint32_t from, uint32_t to)
{
	if (!rs_bit(graph->has_weak, from))
		rs_bit_flip(graph->has_weak, from);
	return rs_array_push(&graph->weak, (struct rs_weak_edge){ from, to });
}

/* Writes the block's edges anew, which are no more than before. `next` is its first weak slot. */
static bool weaken_block(struct rs_digraph *graph, const struct rs_heap *heap, uint64_t start,
			 size_t next)
{
	uint32_t node = rs_blocks_rank(&heap->blocks, start);
	uint32_t *edge = &graph->edges[graph->first[node]];
	const uint32_t *end = &graph->edges[graph->first[node + 1]];
	uint32_t last = node;

	for (struct rs_reference_walk walk = rs_references_of(heap, start);
	     rs_reference_next(&walk);) {
		uint32_t target = rs_blocks_rank(&heap->blocks, walk.target);

		while (next < heap->weak.count && heap->weak.at[next].slot < walk.slot)
			next++;
		if (next < heap->weak.count && heap->weak.at[next].slot == walk.slot) {
			if (target != node && heap->weak.at[next].weakness != RS_WEAK_OWNED &&
			    !add_weak_edge(graph, node, target))
				return false;
		} else if (target != node && target != last && edge < end) {
			*edge++ = last = target;
		}
	}
	while (edge < end)
		*edge++ = node;
	return true;
}

static enum rs_weakness weakness_of(const struct rs_heap *heap, const struct rs_owner *owner,
				    uint64_t slot)
{
	if (owner->what)
		return owner->claim == RS_CLAIM_COPY ? RS_WEAK_PASSING : RS_STRONG;
	enum rs_weakness weakness = rs_weakness_at(heap, slot);

	return weakness == RS_WEAK_OWNED ? RS_WEAK_PASSING : weakness;
}

bool rs_graph_weaken(struct rs_digraph *graph, struct rs_heap *heap, struct rs_owners *owners,
		     const struct rs_verdicts *verdicts)
{
	uint32_t blocks = (uint32_t)heap->blocks.count;
	uint64_t done = 0;

	graph->weak.count = 0;
	rs_table_free(&graph->has_weak);
	graph->has_weak = rs_table_allocate(graph->nodes / 64 + 1, sizeof *graph->has_weak);
	if (!graph->has_weak)
		return false;
	rs_array_sort(&heap->weak, compare_slots);
	for (size_t i = 0; i < heap->weak.count; i++) {
		uint64_t start = rs_blocks_find(&heap->blocks, heap->weak.at[i].slot);

		if (start > done && !weaken_block(graph, heap, done = start, i))
			return false;
	}
	for (struct rs_owned *owned = owners->owned.at; owned < rs_array_end(&owners->owned);
	     owned++)
		owned->weakness = weakness_of(heap, &owners->at[owned->owner], owned->slot);
	if (!rs_passers_find(owners, graph, heap, verdicts))
		return false;
	for (size_t i = 0; i < owners->owned.count; i++) {
		uint32_t node = blocks + owners->owned.at[i].owner;
		uint32_t *edge = &graph->edges[graph->first[blocks] + i];

		*edge = rs_blocks_rank(&heap->blocks, owners->owned.at[i].start);
		if (owners->owned.at[i].weakness == RS_STRONG)
			continue;
		if (!add_weak_edge(graph, node, *edge))
			return false;
		*edge = node;
	}
	return true;
}
