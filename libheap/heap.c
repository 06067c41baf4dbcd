#include "libheap/heap.h"

void rs_heap_free(struct rs_heap *heap)
{
	if (heap->runtime_state)
		heap->free_runtime_state(heap->runtime_state);
	heap->runtime_state = NULL;
	rs_blocks_free(&heap->blocks);
	rs_ranges_free(&heap->claimed);
	rs_ranges_free(&heap->metadata);
	rs_ranges_free(&heap->padded);
	rs_ranges_free(&heap->traced);
	rs_ranges_free(&heap->opaque);
	rs_array_free(&heap->tracts);
	rs_array_free(&heap->tags);
	rs_array_free(&heap->held);
	rs_array_free(&heap->numbers);
	rs_array_free(&heap->disguised);
	rs_array_free(&heap->weak);
}

int rs_heap_tag(const struct rs_heap *heap, uint64_t address)
{
	const struct rs_tags *tags = &heap->tags;
	size_t i = rs_array_search(tags, address);

	return i < tags->count && tags->at[i].range.start <= address ? tags->at[i].tag : -1;
}

static int compare_disguised(const void *left, const void *right)
{
	const struct rs_disguised *a = left;
	const struct rs_disguised *b = right;

	if (a->slot != b->slot)
		return rs_compare(a->slot, b->slot);
	return a->deposit != b->deposit ? rs_compare((uintptr_t)a->deposit, (uintptr_t)b->deposit)
					: rs_compare(a->target, b->target);
}

void rs_disguises_sort(struct rs_disguises *disguises)
{
	rs_array_sort(disguises, compare_disguised);
}
