#include "libheap/allocators/allocator.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

int rs_heap_claim(struct rs_heap *heap, struct rs_range range)
{
	return rs_ranges_add(&heap->claimed, range) ? RS_OK : rs_fail_memory(heap->err);
}

int rs_heap_claim_metadata(struct rs_heap *heap, struct rs_range range)
{
	return rs_ranges_add(&heap->metadata, range) ? rs_heap_claim(heap, range)
						     : rs_fail_memory(heap->err);
}

int rs_heap_add_tract(struct rs_heap *heap, struct rs_range range, uint64_t unit,
		      const struct rs_release *release)
{
	struct rs_tracts *tracts = &heap->tracts;
	struct rs_tract *last = tracts->count > 0 ? &tracts->at[tracts->count - 1] : NULL;

	if (tracts->count > 0 && last->range.end == range.start && last->unit == unit &&
	    last->release == release)
		last->range.end = range.end;
	else if (range.start < range.end &&
		 !rs_array_push(tracts, (struct rs_tract){ range, unit, release }))
		return rs_fail_memory(heap->err);
	return RS_OK;
}

int rs_heap_add(struct rs_heap *heap, uint64_t start, uint64_t usable_size)
{
	struct rs_range block = { start, start + usable_size };
	bool sound = (start | usable_size) % RS_WORD == 0 && start != 0 && start < block.end &&
		     block.end >> RS_ADDRESS_BITS == 0 &&
		     (usable_size < RS_TILE || rs_heap_is_mapped(heap, block));
	enum rs_added added = sound ? rs_blocks_add(&heap->blocks, block) : RS_OVERLAPS;

	if (added == RS_OVERLAPS)
		rs_heap_fault(heap, start, false, "a block of %" PRIu64 " bytes cannot be here",
			      usable_size);
	return added == RS_NO_ROOM ? rs_fail_memory(heap->err) : RS_OK;
}

int rs_heap_allow_padding(struct rs_heap *heap, struct rs_range range)
{
	return rs_ranges_add(&heap->padded, range) ? RS_OK : rs_fail_memory(heap->err);
}

int rs_heap_hold(struct rs_heap *heap, uint64_t start)
{
	return rs_array_push(&heap->held, start) ? RS_OK : rs_fail_memory(heap->err);
}

int rs_heap_hold_sizes(struct rs_heap *heap, const uint64_t *sizes, size_t count)
{
	if (count == 0)
		return RS_OK;
	rs_ranges_normalise(&heap->claimed);
	for (size_t i = 0; i < heap->claimed.count; i++) {
		struct rs_range rest = heap->claimed.at[i];

		for (uint64_t block; (block = rs_blocks_next(&heap->blocks, rest)) != 0;) {
			uint64_t size = rs_blocks_size(&heap->blocks, block);
			size_t k = 0;

			while (k < count && sizes[k] != size)
				k++;
			if (k < count && rs_heap_hold(heap, block) < 0)
				return heap->err->code;
			rest.start = block + size;
		}
	}
	return RS_OK;
}

uint64_t rs_heap_cached(struct rs_heap *heap, uint64_t start)
{
	uint64_t size = rs_blocks_remove(&heap->blocks, start);

	heap->cached_bytes += size;
	return size;
}

void rs_heap_forget(struct rs_heap *heap, struct rs_range range)
{
	for (uint64_t start; (start = rs_blocks_next(&heap->blocks, range)) != 0;)
		range.start = start + rs_blocks_remove(&heap->blocks, start);
}

void rs_heap_fault(struct rs_heap *heap, uint64_t address, bool busy, const char *what, ...)
{
	const struct rs_image *image = heap->subject->image;
	char detail[160];
	va_list arguments;
	uint64_t word;

	va_start(arguments, what);
	vsnprintf(detail, sizeof detail, what, arguments);
	va_end(arguments);
	if (rs_mappings_find(&image->mappings, address) &&
	    !rs_memory_word(&image->memory, address, &word)) {
		rs_notes_gap(&heap->notes, "memory-not-captured", 0, address,
			     "the heap goes on at 0x%" PRIx64 ", which was not captured", address);
	} else if (busy) {
		if (heap->unsettled_at == 0)
			heap->unsettled_at = address | 1;
		rs_notes_gap(&heap->notes, "heap-unsettled", 0, address,
			     "at 0x%" PRIx64
			     ", %s; a thread was inside the allocator, so try again: if "
			     "the address stays, the heap is corrupt",
			     address, detail);
	} else {
		rs_notes_gap(&heap->notes, "heap-corrupt", 0, address,
			     "the heap is corrupt at 0x%" PRIx64
			     ": %s; look for an overflow of the "
			     "block before, or a use after free",
			     address, detail);
	}
}

bool rs_heap_is_mapped(const struct rs_heap *heap, struct rs_range range)
{
	const struct rs_mappings *mappings = &heap->subject->image->mappings;

	if (range.end < range.start)
		return false;
	for (size_t i = rs_array_search(mappings, range.start);
	     range.start < range.end && i < mappings->count &&
	     mappings->at[i].range.start <= range.start;
	     i++)
		range.start = mappings->at[i].range.end;
	return range.start >= range.end;
}
