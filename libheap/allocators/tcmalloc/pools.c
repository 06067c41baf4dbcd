/* The records that no span names. Those that are used again or were given back keep old pointers.
 */
#include "libheap/allocators/tcmalloc/tcmalloc.h"
#include "libheap/words.h"

/* class PageHeapAllocator, which cuts records from areas, and keeps those that are given back. */
#define POOL_LEFT_AT UINT64_C(8)
#define POOL_SPARE_AT UINT64_C(16)
#define POOL_IN_USE_AT UINT64_C(24)
#define POOL_SIZE UINT64_C(32)
#define POOL_AREA UINT64_C(131072)

/* The trace of a growth begins with its size, and ends with a link to the one before. */
#define TRACE_LINK_AT (TRACE_SIZE - RS_WORD)

enum {
	UNUSED_SPANS = 2, /* taken at start-up, as padding */
	MOVING_RECORDS = 2
};

struct records {
	uint64_t size;
	uint64_t in_use;
};

static bool is_pool_of(const struct rs_heap *heap, uint64_t pool, struct records records)
{
	uint64_t area = rs_heap_word(heap, pool);
	uint64_t left = rs_heap_word(heap, pool + POOL_LEFT_AT);
	uint64_t in_use = (uint32_t)rs_heap_word(heap, pool + POOL_IN_USE_AT);

	return left < POOL_AREA && (POOL_AREA - left) % records.size == 0 &&
	       in_use + MOVING_RECORDS - records.in_use <= UINT64_C(2) * MOVING_RECORDS &&
	       rs_heap_is_mapped(heap, (struct rs_range){ area + left - POOL_AREA, area + left }) &&
	       !rs_modules_find(heap->subject->modules, area + left - 1);
}

static int claim_spare_records(struct rs_heap *heap, uint64_t pool, uint64_t size)
{
	uint64_t link = pool + POOL_SPARE_AT;
	uint64_t lagging = 0;

	for (uint64_t record, steps = 1; (record = rs_heap_word(heap, link)) != 0; link = record) {
		if (record == lagging || record % RS_WORD != 0 ||
		    !rs_heap_is_mapped(heap, (struct rs_range){ record, record + size })) {
			rs_heap_fault(heap, link, false, "a list of spare records is broken");
			break;
		}
		if (claim_record(heap, record, size) < 0)
			return heap->err->code;
		if ((steps & (steps - 1)) == 0)
			lagging = record;
		steps++;
	}
	return claim_record(heap, pool, POOL_SIZE);
}

/* The length of the list at `trace`, if its growths add up to the heap's `bytes`; or 0. */
static uint64_t count_growths(const struct tcmalloc *tcmalloc, uint64_t trace, uint64_t bytes)
{
	uint64_t count = 0;

	for (; trace != 0; trace = rs_heap_word(tcmalloc->heap, trace + TRACE_LINK_AT), count++) {
		uint64_t size = rs_heap_word(tcmalloc->heap, trace);

		if (size < RS_MIB || size > bytes || size % RS_PAGE != 0 || trace % RS_WORD != 0 ||
		    span_of_page(tcmalloc, trace >> tcmalloc->page_shift) != 0 ||
		    rs_modules_find(tcmalloc->heap->subject->modules, trace))
			return 0;
		bytes -= size;
	}
	return bytes == 0 ? count : 0;
}

/* Adds their number to that of `traces`. */
static int claim_growths(const struct tcmalloc *tcmalloc, uint64_t bytes, struct records *traces)
{
	struct rs_heap *heap = tcmalloc->heap;
	struct rs_word_walk walk = rs_word_walk_over(heap, tcmalloc->module->data);
	uint64_t count = 0;

	while (count == 0 && rs_word_walk_next(&walk))
		count = count_growths(tcmalloc, walk.word, bytes);
	traces->in_use += count;
	for (uint64_t trace = walk.word; count-- > 0;
	     trace = rs_heap_word(heap, trace + TRACE_LINK_AT))
		if (claim_record(heap, trace, TRACE_SIZE) < 0)
			return heap->err->code;
	return RS_OK;
}

int rs_tcmalloc_claim_pools(const struct tcmalloc *tcmalloc, uint64_t spans, uint64_t samples,
			    uint64_t bytes)
{
	struct rs_heap *heap = tcmalloc->heap;
	/* The nodes of the sets of large spans have a span's size, so their pool may pass too. */
	struct records kinds[] = { { TRACE_SIZE, samples }, { SPAN_SIZE, spans + UNUSED_SPANS } };

	if (claim_growths(tcmalloc, bytes, &kinds[0]) < 0)
		return heap->err->code;
	for (struct rs_word_walk walk = rs_word_walk_over(heap, tcmalloc->module->data);
	     rs_word_walk_next(&walk);)
		for (size_t i = 0; walk.word != 0 && i < RS_COUNT(kinds); i++)
			if (is_pool_of(heap, walk.address, kinds[i]) &&
			    claim_spare_records(heap, walk.address, kinds[i].size) < 0)
				return heap->err->code;
	return RS_OK;
}
