#include "libheap/runtimes/read.h"

#include <stdio.h>

#include "libheap/allocators/foreign.h"
#include "libheap/allocators/preloaded.h"
#include "libheap/allocators/starting.h"
#include "libheap/allocators/table.h"
#include "libheap/runtimes/runtime.h"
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

static void seal(struct rs_heap *heap)
{
	rs_ranges_normalise(&heap->claimed);
	rs_ranges_normalise(&heap->metadata);
	rs_ranges_normalise(&heap->padded);
	if (!rs_blocks_seal(&heap->blocks))
		rs_error_set(
			&heap->unreadable, RS_ELIMIT, 0,
			"the heap has more than %d blocks, which is more than rootscan can number",
			INT32_MAX);
}

static int read_allocators(struct rs_heap *heap, struct rs_subject *subject, bool shuns_tags,
			   struct rs_error *err)
{
	const struct rs_mirror *mirror = &subject->image->mirror;

	*heap = (struct rs_heap){ .subject = subject,
				  .mirror = mirror,
				  .blocks = { .mirror = mirror, .memory = &subject->image->memory },
				  .shuns_tags = shuns_tags,
				  .err = err };
	if (rs_subject_open_modules(subject, err) < 0 || rs_heap_claim_preloaded(heap) < 0)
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
	seal(heap);
	if (heap->unreadable.code == RS_OK)
		rs_heap_check_foreign(heap, heap->allocators[0] == '\0' &&
						    rs_program_needs_no_malloc(heap));
	return rs_heap_check_starting(heap);
}

static int read_without_runtime(struct rs_heap *heap)
{
	rs_heap_free(heap);
	return read_allocators(heap, heap->subject, true, heap->err);
}

/* Differs from one capture to the next while any thread runs. Never 0. */
static uint64_t where_threads_are(const struct rs_image *image)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < image->threads.count; i++)
		sum += rs_pc(&image->threads.at[i].context);
	return sum | 1;
}

/* A reader that gives up may have changed anything, so the allocators are then read again. */
static int read_runtime(struct rs_heap *heap)
{
	const struct rs_module *module = NULL;
	const struct rs_runtime *runtime = rs_find_readable_runtime(heap, &module);
	struct rs_error *err = heap->err;

	if (!runtime)
		return RS_OK;
	heap->runtime = runtime;
	heap->free_runtime_state = runtime->free;
	int status = runtime->read(heap, module);

	if (status == RS_RUNTIME_IDLE) {
		heap->runtime = NULL;
		return RS_OK;
	}
	if (status == RS_OK)
		seal(heap);
	if (status == RS_OK || status == RS_ENOMEM)
		return status;
	const struct rs_error refusal = *err;

	if (read_without_runtime(heap) < 0)
		return err->code;
	if (status == RS_EBUSY && heap->unsettled_at == 0)
		heap->unsettled_at = where_threads_are(heap->subject->image);
	rs_notes_gap(&heap->notes, "runtime-unread", 0, 0,
		     "the objects of %s were not read: %.400s", runtime->name, refusal.message);
	return RS_OK;
}

int rs_heap_read(struct rs_heap *heap, struct rs_subject *subject, struct rs_error *err)
{
	int status = read_allocators(heap, subject, false, err);

	if (status == RS_OK && heap->unreadable.code == RS_OK)
		status = read_runtime(heap);
	if (status == RS_OK && !heap->runtime && heap->tags.count > 0)
		status = read_without_runtime(heap);
	heap->err = NULL;
	return status;
}
