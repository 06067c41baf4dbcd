#include "libheap/runtimes/read.h"

#include <stdio.h>

#include "libheap/allocators/foreign.h"
#include "libheap/allocators/starting.h"
#include "libheap/allocators/table.h"
#include "libheap/runtimes/runtimes.h"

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
		rs_heap_check_foreign(heap, heap->allocators[0] == '\0' &&
						    rs_program_needs_no_malloc(heap));
	int status = rs_heap_check_starting(heap);

	heap->err = NULL;
	return status;
}
