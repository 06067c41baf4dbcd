/* Nothing lists all segments. They are aligned, and each has its address in its cookie. */
#include "libheap/allocators/mimalloc/mimalloc.h"

static const struct page_layout early_page = {
	.size = 80, .local_free_at = 32, .used_at = 24, .slot_size_at = 28, .remote_free_at = 40
};
/* In a fork of 2.1.2 threads read freed blocks without a lock, so empty pages wait on a list. */
static const struct page_layout waiting_page = { .size = 96,
						 .local_free_at = 32,
						 .used_at = 24,
						 .slot_size_at = 28,
						 .remote_free_at = 40,
						 .has_tag = true };
static const struct page_layout later_page = {
	.size = 96, .local_free_at = 24, .used_at = 32, .slot_size_at = 40, .remote_free_at = 56
};

static const struct layout layouts[] = {
	{ 216, 224, 264, &early_page, AFTER_FIXED_GAP },     /* 2.0.9 */
	{ 216, 224, 264, &early_page, AFTER_WHOLE_SLOTS },   /* from 2.1.0 */
	{ 216, 224, 264, &waiting_page, AFTER_WHOLE_SLOTS }, /* that fork */
	{ 216, 224, 264, &later_page, AS_RECORDED },         /* from 2.1.4 */
	{ 224, 248, 288, &later_page, AS_RECORDED },         /* from 2.1.9 */
};

/* A segment that was given back to a cache or an arena keeps its header for a while. */
static bool is_in_use(const struct rs_heap *heap, const struct layout *layout, uint64_t segment)
{
	return rs_heap_word(heap, segment + layout->cookie_at - RS_WORD) != 0;
}

/* Empty if none starts at `start`. */
static struct rs_range segment_at(const struct mimalloc *mimalloc, const struct layout *layout,
				  uint64_t start)
{
	const struct rs_heap *heap = mimalloc->heap;
	uint64_t key = rs_heap_word(heap, mimalloc->main_heap + mimalloc->heap_layout.cookie_at);
	uint64_t slices = rs_heap_word(heap, start + layout->slice_count_at);

	if (key == 0 || rs_heap_word(heap, start + layout->cookie_at) != (start ^ key) ||
	    slices > (UINT64_C(1) << RS_ADDRESS_BITS) / SLICE)
		return (struct rs_range){ 0 };
	/* Other segments may have taken the later parts of a huge one that is free. */
	if (!is_in_use(heap, layout, start))
		slices = rs_min(slices, SEGMENT_SLICES);
	struct rs_range segment = { start, start + slices * SLICE };

	return rs_heap_is_mapped(heap, segment) ? segment : (struct rs_range){ 0 };
}

static bool list_segments(struct mimalloc *mimalloc, const struct layout *layout)
{
	const struct rs_memory *memory = &mimalloc->heap->subject->image->memory;
	uint64_t at = 0;

	mimalloc->segments.count = 0;
	for (const struct rs_extent *run = memory->at; run < rs_array_end(memory); run++) {
		if (run->content != RS_PRESENT || run->range.end >> RS_ADDRESS_BITS != 0)
			continue;
		for (at = rs_max(at, rs_align_up(run->range.start, SEGMENT));
		     at < run->range.end;) {
			struct rs_range segment = segment_at(mimalloc, layout, at);

			if (rs_range_size(segment) > 0 &&
			    !rs_array_push(&mimalloc->segments, segment))
				return false;
			at = rs_max(at + SEGMENT, rs_align_up(segment.end, SEGMENT));
		}
	}
	return true;
}

/* How many entries of its table may describe a page. */
static uint64_t count_entries(const struct rs_heap *heap, const struct layout *layout,
			      struct rs_range segment)
{
	return is_in_use(heap, layout, segment.start)
		       ? rs_min(rs_range_size(segment) / SLICE, SEGMENT_SLICES)
		       : 0;
}

struct fit {
	int64_t score;   /* sound pages, less unsound ones */
	uint64_t digest; /* of where it puts the slots */
};

static struct fit measure_fit(const struct mimalloc *mimalloc, const struct layout *layout)
{
	struct fit fit = { 0 };
	struct page page;

	for (size_t i = 0; i < mimalloc->segments.count; i++) {
		struct rs_range segment = mimalloc->segments.at[i];

		for (uint64_t k = count_entries(mimalloc->heap, layout, segment); k-- > 1;) {
			enum page_state state =
				rs_mimalloc_page(mimalloc, layout, segment, k, &page);

			fit.score += (state == SOUND_PAGE) - (state == UNSOUND_PAGE);
			fit.digest += state == SOUND_PAGE ? page.first_slot : 0;
		}
	}
	return fit;
}

int rs_mimalloc_find_segments(struct mimalloc *mimalloc)
{
	const struct layout *chosen = NULL;
	struct fit best = { .score = INT64_MIN };
	bool tied = false;
	bool any_in_use = false;

	for (const struct layout *layout = layouts; layout < layouts + RS_COUNT(layouts);
	     layout++) {
		if (!list_segments(mimalloc, layout))
			return rs_fail_memory(mimalloc->heap->err);
		if (mimalloc->segments.count == 0)
			continue;
		struct fit fit = measure_fit(mimalloc, layout);

		tied |= fit.score == best.score && fit.digest != best.digest;
		if (fit.score > best.score) {
			best = fit;
			chosen = layout;
			tied = false;
		}
	}
	if (chosen && !list_segments(mimalloc, chosen))
		return rs_fail_memory(mimalloc->heap->err);
	for (size_t i = 0; chosen && i < mimalloc->segments.count; i++)
		any_in_use |= is_in_use(mimalloc->heap, chosen, mimalloc->segments.at[i].start);
	if (!tied && (best.score > 0 || !any_in_use))
		mimalloc->layout = chosen;
	return RS_OK;
}

/* What cannot be read is left unclaimed, so that it is scanned as roots. */
static int read_segment(struct mimalloc *mimalloc, struct rs_range segment)
{
	struct rs_heap *heap = mimalloc->heap;
	uint64_t entries = count_entries(heap, mimalloc->layout, segment);
	struct rs_range sound = { segment.start, segment.start };
	uint64_t pages_end = segment.start;
	bool in_damage = false;
	struct page page;

	for (uint64_t slice = 1; slice < entries; slice++) {
		enum page_state state =
			rs_mimalloc_page(mimalloc, mimalloc->layout, segment, slice, &page);
		int read = 0;

		if (state == NO_PAGE)
			continue;
		if (state == SOUND_PAGE && page.slices.start >= pages_end)
			read = rs_mimalloc_read_page(mimalloc, &page);
		else
			rs_heap_fault(heap, page.entry, mimalloc->busy,
				      "mimalloc's record of a page makes no sense");
		sound.end = rs_max(page.slices.start, pages_end);
		if (read < 0 || (!read && !in_damage && rs_heap_claim(heap, sound) < 0))
			return heap->err->code;
		if (read && in_damage)
			sound.start = page.slices.start;
		if (read)
			pages_end = page.slices.end;
		in_damage = !read;
		mimalloc->damaged |= in_damage;
	}
	return in_damage ? RS_OK
			 : rs_heap_claim(heap, (struct rs_range){ sound.start, segment.end });
}

int rs_mimalloc_read_segments(struct mimalloc *mimalloc)
{
	for (size_t i = 0; i < mimalloc->segments.count; i++)
		if (read_segment(mimalloc, mimalloc->segments.at[i]) < 0)
			return mimalloc->heap->err->code;
	return RS_OK;
}
