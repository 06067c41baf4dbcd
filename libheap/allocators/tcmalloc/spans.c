/* Goes through the page map, and adds the blocks that their spans have given out. */
#include <inttypes.h>

#include "libheap/allocators/tcmalloc/tcmalloc.h"
#include "libheap/words.h"

#define IS_SAMPLED (UINT64_C(1) << 26)

enum {
	IN_USE = 0,
	LAST_LOCATION = 2
};

struct span {
	uint64_t address;
	struct rs_range pages;
	uint64_t given_out;
	uint64_t class_id;
	uint64_t location;
	uint64_t trace; /* of a sampled block, which begins with its size; or 0 */
};

struct totals {
	uint64_t spans;
	uint64_t samples;
	uint64_t bytes;
	uint64_t next_page; /* behind the last span */
};

/* Marks the blocks on the span's own list in `listed`. False if that is damaged. */
static bool mark_listed(const struct tcmalloc *tcmalloc, const struct span *span, uint64_t slots,
			bool *listed)
{
	struct rs_heap *heap = tcmalloc->heap;
	uint64_t size = tcmalloc->classes[span->class_id].size;
	uint64_t link = span->address + SPAN_OBJECTS_AT;
	uint64_t count = 0;

	memset(listed, 0, slots);
	for (uint64_t block; (block = rs_heap_word(heap, link)) != 0; link = block, count++) {
		uint64_t offset = block - span->pages.start;

		if (offset >= slots * size || offset % size != 0 || listed[offset / size]) {
			rs_heap_fault(heap, link, false,
				      "a link in a span leads to 0x%" PRIx64
				      ", which is no such block or was freed twice",
				      block);
			return false;
		}
		listed[offset / size] = true;
	}
	/* Under the lock, the difference is on its way to or from a thread. */
	if (count + span->given_out == slots || is_class_locked(tcmalloc, span->class_id))
		return true;
	rs_heap_fault(heap, link, false,
		      "a span of %" PRIu64 " blocks has given out %" PRIu64 " and lists %" PRIu64,
		      slots, span->given_out, count);
	return false;
}

static int add_small_blocks(const struct tcmalloc *tcmalloc, const struct span *span)
{
	struct rs_heap *heap = tcmalloc->heap;
	uint64_t size = tcmalloc->classes[span->class_id].size;
	uint64_t slots = rs_range_size(span->pages) / size;
	bool listed[UINT16_MAX];

	/* With none given out, its list may be half built. */
	if (span->given_out == 0)
		return RS_OK;
	bool sound = mark_listed(tcmalloc, span, slots, listed);

	for (uint64_t i = 0; i < slots; i++) {
		uint64_t block = span->pages.start + i * size;

		if (!listed[i] && (rs_heap_add(heap, block, size) < 0 ||
				   (!sound && rs_heap_hold(heap, block) < 0)))
			return heap->err->code;
	}
	return RS_OK;
}

/* False for what the map keeps of former spans, and for a span that makes no sense. */
static bool read_span(const struct tcmalloc *tcmalloc, uint64_t address, uint64_t page,
		      struct span *span)
{
	const struct rs_heap *heap = tcmalloc->heap;
	uint64_t length = rs_heap_word(heap, address + SPAN_LENGTH_AT);
	uint64_t bits = rs_heap_word(heap, address + SPAN_BITS_AT);

	*span = (struct span){
		.address = address,
		.pages = { page << tcmalloc->page_shift, (page + length) << tcmalloc->page_shift },
		.given_out = bits & UINT16_MAX,
		.class_id = class_of_span(heap, address),
		.location = bits >> 24 & 3,
	};
	if ((bits & IS_SAMPLED) && span->class_id == 0 && span->location == IN_USE)
		span->trace = rs_heap_word(heap, address + SPAN_OBJECTS_AT);
	return address % RS_WORD == 0 && rs_heap_word(heap, address) == page && length != 0 &&
	       length >> (RS_ADDRESS_BITS - tcmalloc->page_shift) == 0 &&
	       span->location <= LAST_LOCATION && span->class_id < tcmalloc->class_count &&
	       (span->class_id == 0 || length == tcmalloc->classes[span->class_id].pages) &&
	       rs_heap_is_mapped(heap, span->pages);
}

static int claim_records(struct rs_heap *heap, const struct span *span, struct totals *totals)
{
	totals->spans++;
	totals->samples += span->trace != 0;
	if (span->trace != 0 && claim_record(heap, span->trace, TRACE_SIZE) < 0)
		return heap->err->code;
	return claim_record(heap, span->address, SPAN_SIZE);
}

/* A sampled block has a span to itself, but may use only as much as its class has. */
static uint64_t usable_size(const struct tcmalloc *tcmalloc, const struct span *span)
{
	uint64_t size = rs_range_size(span->pages);

	for (uint64_t i = 1; span->trace != 0 && i < tcmalloc->class_count; i++)
		if (tcmalloc->classes[i].size >= rs_heap_word(tcmalloc->heap, span->trace))
			return rs_min(size, tcmalloc->classes[i].size);
	return size;
}

static int add_span(struct tcmalloc *tcmalloc, const struct span *span)
{
	if (span->location != IN_USE)
		return RS_OK;
	if (rs_heap_add_tract(tcmalloc->heap, span->pages, rs_range_size(span->pages),
			      &rs_tcmalloc_uncache) < 0)
		return tcmalloc->heap->err->code;
	if (span->class_id == 1 && rs_tcmalloc_hold_extension(tcmalloc, span->pages.start) < 0)
		return tcmalloc->heap->err->code;
	return span->class_id != 0 ? add_small_blocks(tcmalloc, span)
				   : rs_heap_add(tcmalloc->heap, span->pages.start,
						 usable_size(tcmalloc, span));
}

static int walk_leaf(struct tcmalloc *tcmalloc, struct rs_range leaf, uint64_t first_page,
		     struct totals *totals)
{
	struct rs_heap *heap = tcmalloc->heap;
	struct rs_range run = { 0 }; /* of adjoining spans, to be claimed in one piece */
	struct span span;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, leaf); rs_word_walk_next(&walk);) {
		uint64_t page = first_page + (walk.address - leaf.start) / RS_WORD;

		if (walk.word == 0 || page < totals->next_page ||
		    !read_span(tcmalloc, walk.word, page, &span))
			continue;
		if (span.pages.start != run.end) {
			if (rs_heap_claim(heap, run) < 0)
				return heap->err->code;
			run.start = span.pages.start;
		}
		run.end = span.pages.end;
		totals->bytes += rs_range_size(span.pages);
		totals->next_page = span.pages.end >> tcmalloc->page_shift;
		if (claim_records(heap, &span, totals) < 0 || add_span(tcmalloc, &span) < 0)
			return heap->err->code;
	}
	return rs_heap_claim(heap, run) < 0 ? heap->err->code : rs_heap_claim_metadata(heap, leaf);
}

int rs_tcmalloc_walk_spans(struct tcmalloc *tcmalloc)
{
	struct rs_heap *heap = tcmalloc->heap;
	uint64_t system_bytes = rs_heap_word(heap, tcmalloc->system_bytes_at);
	struct totals totals = { 0 };

	for (struct rs_word_walk walk = rs_word_walk_over(heap, tcmalloc->root);
	     rs_word_walk_next(&walk);) {
		struct rs_range leaf = { walk.word, walk.word + (RS_WORD << tcmalloc->leaf_bits) };
		uint64_t index = (walk.address - tcmalloc->root.start) / RS_WORD;

		if (walk.word == 0)
			continue;
		if (walk.word % RS_WORD != 0 || !rs_heap_is_mapped(heap, leaf)) {
			rs_heap_fault(heap, walk.address, false,
				      "the page map has a leaf at 0x%" PRIx64, walk.word);
			return RS_OK;
		}
		if (walk_leaf(tcmalloc, leaf, index << tcmalloc->leaf_bits, &totals) < 0)
			return heap->err->code;
	}
	if (totals.bytes != system_bytes)
		rs_heap_fault(heap, tcmalloc->system_bytes_at, tcmalloc->busy,
			      "tcmalloc counts %" PRIu64 " bytes, but its spans have %" PRIu64,
			      system_bytes, totals.bytes);
	return rs_tcmalloc_claim_pools(tcmalloc, totals.spans, totals.samples, totals.bytes);
}
