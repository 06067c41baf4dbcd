/* Chunks with mappings of their own. Nothing lists them and the kernel merges their mappings, so
 * we look at the start of each page, and check the sum against the library's count. */
#include <inttypes.h>

#include "libheap/glibc/glibc.h"

#define HUGE_PAGES UINT64_C(1) /* in prev_size, from 2.43 */

struct search {
	struct rs_heap *heap;
	struct rs_ranges free_to_look; /* anonymous memory that no arena has */
	uint64_t chunks;
	uint64_t bytes;
};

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

/* Sets `*next` to the next page that is worth a look. */
static int try_page(struct search *search, uint64_t base, uint64_t limit, uint64_t *next)
{
	struct rs_heap *heap = search->heap;

	*next = base + RS_PAGE;
	if ((rs_heap_word(heap, base + CHUNK_SIZE_AT) & 15) != IS_MMAPPED ||
	    rs_heap_word(heap, base) > HUGE_PAGES)
		return RS_OK;
	/* An alignment of 32 puts the second header at 16, which 2.43 allows. */
	uint64_t chunk = mapping_end(heap, base, base + CHUNK_HEADER, limit)
				 ? base + CHUNK_HEADER
				 : find_aligned(heap, base, limit);
	uint64_t end = mapping_end(heap, base, chunk, limit);
	uint64_t size = chunk_size(heap, chunk);

	if (end == 0)
		return RS_OK;
	search->chunks++;
	search->bytes += end - base;
	*next = end;
	if (rs_heap_claim(heap, (struct rs_range){ base, end }) < 0)
		return heap->err->code;
	return rs_heap_add(heap, chunk + CHUNK_HEADER,
			   chunk + size == end ? size - CHUNK_HEADER : size - RS_WORD);
}

static int search_range(struct search *search, struct rs_range range)
{
	const struct rs_memory *memory = &search->heap->subject->image->memory;
	uint64_t at = range.start;

	for (struct rs_extent run; rs_memory_next(memory, &range, &run);)
		for (at = rs_align_up(rs_max(at, run.range.start), RS_PAGE);
		     run.content == RS_PRESENT && at < run.range.end;)
			if (try_page(search, at, range.end, &at) < 0)
				return search->heap->err->code;
	return RS_OK;
}

static void check_counts(const struct search *search, const struct glibc *copies, size_t count)
{
	uint64_t chunks = 0;
	uint64_t bytes = 0;

	for (size_t i = 0; i < count; i++) {
		/* A chunk that a busy thread has mapped but not counted is in its registers. */
		if (!copies[i].counts_known || copies[i].busy)
			return;
		chunks += copies[i].mapped_chunks;
		bytes += copies[i].mapped_bytes;
	}
	if (chunks != search->chunks || bytes != search->bytes)
		rs_notes_gap(&search->heap->notes, "mapped-chunks-differ", 0, 0,
			     "glibc counts %" PRIu64 " mapped chunks with %" PRIu64
			     " bytes, but %" PRIu64 " with %" PRIu64
			     " were found; a header was overwritten, or other data "
			     "looks like one",
			     chunks, bytes, search->chunks, search->bytes);
}

int rs_glibc_find_mapped(struct glibc *copies, size_t count)
{
	struct search search = { .heap = copies->heap };
	struct rs_heap *heap = search.heap;
	const struct rs_mappings *mappings = &heap->subject->image->mappings;
	bool any = false;
	int status = RS_OK;

	for (size_t i = 0; i < count; i++)
		any |= !copies[i].counts_known || copies[i].mapped_chunks > 0;
	rs_ranges_normalise(&heap->claimed);
	for (size_t i = 0; any && status == RS_OK && i < mappings->count; i++)
		if (rs_mapping_is_anonymous(&mappings->at[i]) &&
		    strcmp(mappings->at[i].name, "[stack]") != 0 &&
		    !rs_ranges_add_outside(&search.free_to_look, mappings->at[i].range,
					   &heap->claimed))
			status = rs_fail_memory(heap->err);
	for (size_t i = 0; status == RS_OK && i < search.free_to_look.count; i++)
		status = search_range(&search, search.free_to_look.at[i]);
	rs_ranges_free(&search.free_to_look);
	if (status == RS_OK)
		check_counts(&search, copies, count);
	return status;
}
