#include "libheap/runtimes/read.h"

#include <stdio.h>

#include "libheap/allocators/foreign.h"
#include "libheap/allocators/starting.h"
#include "libheap/allocators/table.h"
#include "libheap/runtimes/runtimes.h"

/* As the allocator's own `read`. What it claims beyond those before it becomes its tracts. */
static int read_allocator(struct rs_heap *heap, const struct rs_allocator *allocator)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges others = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges own = { 0 };
	bool done = true;

	for (size_t i = 0; done && i < heap->claimed.count; i++)
		done = rs_ranges_add(&others, heap->claimed.at[i]);
	int found = allocator->read(heap);

	if (found < 0)
		return found;
	rs_ranges_normalise(&heap->claimed);
	for (size_t i = 0; done && allocator->release && i < heap->claimed.count; i++)
		done = rs_ranges_add_outside(&own, heap->claimed.at[i], &others);
	for (size_t i = 0; done && i < own.count; i++)
		done = rs_heap_add_tract(heap, own.at[i], 0, allocator->release) == RS_OK;
	return done ? found : rs_fail_memory(heap->err);
}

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
		int found = read_allocator(heap, rs_allocators[i]);

		if (found < 0)
			return found;
		if (found)
			snprintf(heap->allocators + length, sizeof heap->allocators - length,
				 "%s%s", length ? "+" : "", rs_allocators[i]->name);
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
