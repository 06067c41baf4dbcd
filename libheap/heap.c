#include "libheap/heap.h"

#include <stdio.h>

#include "libheap/allocators/allocator.h"
#include "libheap/allocators/foreign.h"
#include "libheap/allocators/starting.h"

const struct rs_allocator *const rs_allocators[] = { &rs_mimalloc_allocator, &rs_musl_allocator,
						     &rs_tcmalloc_allocator, &rs_jemalloc_allocator,
						     &rs_glibc_allocator };
const size_t rs_allocator_count = RS_COUNT(rs_allocators);

int rs_heap_read(struct rs_heap *heap, struct rs_subject *subject, struct rs_error *err)
{
	const struct rs_mirror *mirror = &subject->image->mirror;

	*heap = (struct rs_heap){
		.subject = subject, .mirror = mirror, .blocks.mirror = mirror, .err = err
	};
	if (rs_subject_open_modules(subject, err) < 0)
		return err->code;
	for (size_t i = 0; i < rs_allocator_count; i++) {
		size_t length = strlen(heap->allocators);
		int found = rs_allocators[i]->read(heap);

		if (found < 0)
			return found;
		if (found)
			snprintf(heap->allocators + length, sizeof heap->allocators - length,
				 "%s%s", length ? "+" : "", rs_allocators[i]->name);
		rs_ranges_normalise(&heap->claimed);
	}
	rs_ranges_normalise(&heap->metadata);
	rs_ranges_normalise(&heap->padded);
	if (!rs_blocks_seal(&heap->blocks))
		rs_error_set(
			&heap->unreadable, RS_ELIMIT, 0,
			"the heap has more than %d blocks, which is more than rootscan can number",
			INT32_MAX);
	else if (heap->unreadable.code == RS_OK)
		rs_heap_check_foreign(heap);
	int status = rs_heap_check_starting(heap);

	heap->err = NULL;
	return status;
}

void rs_heap_free(struct rs_heap *heap)
{
	rs_blocks_free(&heap->blocks);
	rs_ranges_free(&heap->claimed);
	rs_ranges_free(&heap->metadata);
	rs_ranges_free(&heap->padded);
	rs_array_free(&heap->held);
	rs_array_free(&heap->disguised);
}
