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
	rs_ranges_free(&heap->opaque);
	rs_array_free(&heap->tracts);
	rs_array_free(&heap->tags);
	rs_array_free(&heap->held);
	rs_array_free(&heap->numbers);
	rs_array_free(&heap->disguised);
	rs_array_free(&heap->weak);
}
