/* Finds the main heap, a variable of every version, by the sizes in its queues of pages. */
#include "libheap/allocators/mimalloc/mimalloc.h"
#include "libheap/words.h"

/* From 2.1.4 on, the small members come before the queues, and releases have added to them. */
#define EARLY_QUEUES_AT UINT64_C(1040)
#define LATEST_QUEUES_AT UINT64_C(1536)

static const struct heap_layout early_heap = {
	.size = 3064, .queues_at = EARLY_QUEUES_AT, .delayed_free_at = 2840, .cookie_at = 2864
};

static const uint16_t slot_sizes[] = { 8,   8,   16,  24,  32,  40,  48,  56,  64,  80,  96,
				       112, 128, 160, 192, 224, 256, 320, 384, 448, 512, 640 };
/* Of a thread's queues of free slices, which only version 2 has. */
static const uint16_t span_sizes[] = { 1, 1, 2, 3, 4, 5, 6, 7, 10, 12 };

/* Whether queues of `stride` bytes each end in these sizes. */
static bool has_sizes(const struct rs_heap *heap, uint64_t queues, uint64_t stride,
		      const uint16_t *sizes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (rs_heap_word(heap, queues + (i + 1) * stride - RS_WORD) != sizes[i])
			return false;
	return true;
}

/* Version 3 counts the pages of a queue. */
static uint64_t queue_size(int major)
{
	return major == 3 ? QUEUE_SIZE + RS_WORD : QUEUE_SIZE;
}

bool rs_mimalloc_has_pages(const struct mimalloc *mimalloc)
{
	uint64_t stride = queue_size(mimalloc->major);

	for (uint64_t i = 0; i < QUEUES; i++)
		if (rs_heap_word(mimalloc->heap, mimalloc->queues + i * stride) != 0)
			return true;
	return false;
}

static bool find_heap_around_queues(struct mimalloc *mimalloc)
{
	const struct rs_heap *heap = mimalloc->heap;

	for (uint64_t at = EARLY_QUEUES_AT; at <= LATEST_QUEUES_AT; at += RS_WORD) {
		uint64_t start = mimalloc->queues - at;
		struct heap_layout later_heap = { .size = at + QUEUES * QUEUE_SIZE,
						  .queues_at = at,
						  .delayed_free_at = 8,
						  .cookie_at = 32 };

		if (!is_backing_heap(heap, start))
			continue;
		bool has_spans = has_sizes(heap, rs_heap_word(heap, start) + THREAD_SPANS_AT,
					   QUEUE_SIZE, span_sizes, RS_COUNT(span_sizes));

		mimalloc->main_heap = start;
		mimalloc->heap_layout = at == EARLY_QUEUES_AT ? early_heap : later_heap;
		mimalloc->major = has_spans ? 2 : 1;
		return true;
	}
	return false;
}

/* `size_at` may be where the first queue has its size. */
static bool has_queues(struct mimalloc *mimalloc, uint64_t size_at, int major)
{
	mimalloc->major = major;
	mimalloc->queues = size_at + RS_WORD - queue_size(major);
	return has_sizes(mimalloc->heap, mimalloc->queues, queue_size(major), slot_sizes,
			 RS_COUNT(slot_sizes));
}

/* The constant heap with which threads start has these queues too, but no thread and no page. */
static bool is_main_heap(struct mimalloc *mimalloc, uint64_t size_at)
{
	if (has_queues(mimalloc, size_at, 2))
		return find_heap_around_queues(mimalloc);
	return has_queues(mimalloc, size_at, 3) && rs_mimalloc_has_pages(mimalloc) &&
	       rs_module_has_text(mimalloc->heap->subject->modules, mimalloc->module, "mimalloc: ");
}

bool rs_mimalloc_find_state(struct mimalloc *mimalloc)
{
	const struct rs_mappings *mappings = &mimalloc->heap->subject->image->mappings;
	struct rs_range data = mimalloc->module->data;

	if (mimalloc->module->tls_size == 0)
		return false;
	/* The heap has an initial value, so it lies in what is mapped from the file. */
	for (size_t i = rs_array_search(mappings, data.start);
	     i < mappings->count && mappings->at[i].range.start < data.end; i++) {
		struct rs_word_walk walk = rs_word_walk_over(
			mimalloc->heap, rs_range_overlap(data, mappings->at[i].range));

		while (rs_mapping_has_file(&mappings->at[i]) && rs_word_walk_next(&walk))
			if (walk.word == slot_sizes[0] && is_main_heap(mimalloc, walk.address))
				return true;
	}
	return false;
}
