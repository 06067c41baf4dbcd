/* Chunks with mappings of their own. Nothing lists them and the kernel merges their mappings, so
 * we look at the start of each page for what may be one. */
#include "libheap/glibc/candidates.h"

#define HUGE_PAGES UINT64_C(1) /* in prev_size, from 2.43 */

/* The end of the mapping at `base` if `chunk` is its chunk, or 0. */
static uint64_t mapping_end(const struct rs_heap *heap, uint64_t base, uint64_t chunk,
			    uint64_t limit)
{
	uint64_t head = rs_heap_word(heap, chunk + CHUNK_SIZE_AT);
	uint64_t size = head & ~(uint64_t)CHUNK_FLAGS;
	/* From 2.43, the size leaves out the last 16 bytes. */
	uint64_t end = rs_align_up(chunk + size, RS_PAGE);

	if ((head & CHUNK_FLAGS) != IS_MMAPPED ||
	    (rs_heap_word(heap, chunk) & ~HUGE_PAGES) != chunk - base || size < CHUNK_LEAST ||
	    chunk >= limit || size > limit - chunk)
		return 0;
	return end == chunk + size || end == chunk + size + CHUNK_HEADER ? end : 0;
}

/* mremap keeps an aligned chunk's offset, but not its alignment. Only zeroes precede its header,
 * which ends a page; they exist if the pages are locked or huge. */
static uint64_t find_moved(const struct rs_heap *heap, uint64_t base, uint64_t limit)
{
	/* The first header still has the size of the mapping as it was made. */
	struct rs_range rest = { base + RS_PAGE,
				 base + rs_min(limit - base, chunk_size(heap, base)) };

	for (struct rs_extent run; rs_memory_next(&heap->subject->image->memory, &rest, &run);)
		for (uint64_t chunk = run.range.start + RS_PAGE - CHUNK_HEADER;
		     run.content == RS_PRESENT && chunk < run.range.end; chunk += RS_PAGE) {
			if (mapping_end(heap, base, chunk, limit))
				return chunk;
			if (rs_heap_word(heap, chunk + CHUNK_SIZE_AT) != 0)
				return base;
		}
	return base;
}

/* memalign leaves the first header, and makes another before the aligned address. */
static uint64_t find_aligned(const struct rs_heap *heap, uint64_t base, uint64_t limit)
{
	for (uint64_t offset = 2 * CHUNK_LEAST; offset <= RS_PAGE; offset *= 2)
		if (mapping_end(heap, base, base + offset - CHUNK_HEADER, limit))
			return base + offset - CHUNK_HEADER;
	for (uint64_t alignment = 2 * RS_PAGE; alignment < limit - base; alignment *= 2)
		if (mapping_end(heap, base, rs_align_up(base + 1, alignment) - CHUNK_HEADER, limit))
			return rs_align_up(base + 1, alignment) - CHUNK_HEADER;
	return find_moved(heap, base, limit);
}

/* False if memory ran out. */
static bool try_page(const struct rs_heap *heap, uint64_t base, uint64_t limit,
		     struct candidates *candidates)
{
	if ((rs_heap_word(heap, base + CHUNK_SIZE_AT) & 15) != IS_MMAPPED ||
	    rs_heap_word(heap, base) > HUGE_PAGES)
		return true;
	/* An alignment of 32 puts the second header at 16, which 2.43 allows. */
	uint64_t chunk = mapping_end(heap, base, base + CHUNK_HEADER, limit)
				 ? base + CHUNK_HEADER
				 : find_aligned(heap, base, limit);
	uint64_t end = mapping_end(heap, base, chunk, limit);

	return end == 0 || rs_array_push(candidates, (struct candidate){ .range = { base, end },
									 .chunk = chunk });
}

/* Also within earlier candidates: a false one may reach over true ones. */
static bool search_range(const struct rs_heap *heap, struct rs_range range,
			 struct candidates *candidates)
{
	for (struct rs_extent run; rs_memory_next(&heap->subject->image->memory, &range, &run);)
		for (uint64_t at = rs_align_up(run.range.start, RS_PAGE);
		     run.content == RS_PRESENT && at < run.range.end; at += RS_PAGE)
			if (!try_page(heap, at, range.end, candidates))
				return false;
	return true;
}

static bool find_candidates(const struct rs_heap *heap, struct candidates *candidates)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges unclaimed = { 0 };
	const struct rs_mappings *mappings = &heap->subject->image->mappings;
	bool done = true;

	for (size_t i = 0; done && i < mappings->count; i++)
		if (rs_mapping_is_anonymous(&mappings->at[i]) &&
		    strcmp(mappings->at[i].name, "[stack]") != 0)
			done = rs_ranges_add_outside(&unclaimed, mappings->at[i].range,
						     &heap->claimed);
	for (size_t i = 0; done && i < unclaimed.count; i++)
		done = search_range(heap, unclaimed.at[i], candidates);
	return done;
}

static int add_chunk(struct rs_heap *heap, const struct candidate *found)
{
	uint64_t size = chunk_size(heap, found->chunk);

	if (rs_heap_claim(heap, found->range) < 0)
		return heap->err->code;
	return rs_heap_add(
		heap, found->chunk + CHUNK_HEADER,
		size - (found->chunk + size == found->range.end ? CHUNK_HEADER : RS_WORD));
}

int rs_glibc_find_mapped(struct glibc *copies, size_t count)
{
	struct rs_heap *heap = copies->heap;
	struct mapped_count counted = { .known = true };
	struct candidates candidates = { 0 };

	for (size_t i = 0; i < count; i++) {
		counted.known &= copies[i].counts_known;
		counted.changing |= copies[i].busy;
		counted.chunks += copies[i].mapped_chunks;
		counted.bytes += copies[i].mapped_bytes;
	}
	if (counted.known && counted.chunks == 0)
		return RS_OK;
	rs_ranges_normalise(&heap->claimed);
	int status =
		find_candidates(heap, &candidates) && rs_glibc_choose(heap, &candidates, counted)
			? RS_OK
			: rs_fail_memory(heap->err);

	for (size_t i = 0; status == RS_OK && i < candidates.count; i++)
		if (candidates.at[i].chosen)
			status = add_chunk(heap, &candidates.at[i]);
	rs_array_free(&candidates);
	return status;
}
