/* Goes through the radix tree, which lists every extent: a slab, a large block or free pages. */
#include <inttypes.h>

#include "libheap/allocators/jemalloc/jemalloc.h"

#define EXTENT_RECORD_SIZE UINT64_C(128)
#define IS_SLAB (UINT64_C(1) << 12)
#define IN_HUGE_PAGE (UINT64_C(1) << 14) /* from 5.3, with the option hpa */

enum {
	CLASS_BITS = 8,
	FREE_COUNT_BITS = 10,
	MOST_REGIONS = 512
};

struct extent {
	uint64_t record;
	uint64_t bits;
	uint64_t address; /* a large block starts at a random offset in its first page */
	struct rs_range pages;
	bool at_hand; /* a thread may be working on it */
};

/* Of a walk in order of address. */
struct progress {
	RS_ARRAY_OF(struct extent); /* the large blocks whose size depends on that */
	uint64_t record;            /* of the last extent that began */
	uint64_t covered;           /* where the last extent with blocks ends */
	bool padded;                /* a large block was seen to have a spare page, so all have */
};

static uint64_t field(uint64_t bits, unsigned shift, unsigned width)
{
	return (bits >> shift) % (UINT64_C(1) << width);
}

static int add_block(struct rs_heap *heap, uint64_t start, uint64_t size, bool held)
{
	int status = rs_heap_add(heap, start, size);

	return status == RS_OK && held ? rs_heap_hold(heap, start) : status;
}

/* The bitmap has the free regions. */
static uint64_t used_regions(const struct rs_heap *heap, const struct extent *slab,
			     uint64_t regions, uint64_t first)
{
	uint64_t used = ~rs_heap_word(heap, slab->record + EXTENT_BITMAP_AT + first / 8);

	return regions - first < 64 ? used & ((UINT64_C(1) << regions % 64) - 1) : used;
}

static int add_slab(struct jemalloc *jemalloc, const struct extent *slab, uint64_t size)
{
	struct rs_heap *heap = jemalloc->heap;
	uint64_t regions = rs_min(rs_range_size(slab->pages) / size, MOST_REGIONS);
	uint64_t counted =
		field(slab->bits, jemalloc->layout->class_shift + CLASS_BITS, FREE_COUNT_BITS);
	uint64_t free_regions = regions;

	for (uint64_t first = 0; first < regions; first += 64)
		free_regions -=
			(uint64_t)__builtin_popcountll(used_regions(heap, slab, regions, first));
	bool damaged = free_regions != counted && !slab->at_hand;

	if (damaged)
		rs_heap_fault(heap, slab->record, is_busy(jemalloc),
			      "a slab of jemalloc counts %" PRIu64 " free blocks and has %" PRIu64,
			      counted, free_regions);
	for (uint64_t i = 0; damaged && i < regions; i++)
		if (add_block(heap, slab->pages.start + i * size, size, true) < 0)
			return heap->err->code;
	for (uint64_t first = 0; !damaged && first < regions; first += 64) {
		for (uint64_t left = used_regions(heap, slab, regions, first); left;
		     left &= left - 1) {
			uint64_t region = first + (uint64_t)__builtin_ctzll(left);

			if (add_block(heap, slab->pages.start + region * size, size,
				      slab->at_hand) < 0)
				return heap->err->code;
		}
	}
	return RS_OK;
}

static uint64_t class_of(const struct layout *layout, const struct extent *extent)
{
	return field(extent->bits, layout->class_shift, CLASS_BITS);
}

static bool is_active(const struct layout *layout, const struct extent *extent)
{
	return field(extent->bits, layout->state_shift,
		     layout->class_shift - layout->state_shift) == 0;
}

/* The entry of free pages keeps the class that they had. */
static bool agrees_with(const struct layout *layout, const struct extent *extent,
			struct entry entry)
{
	uint64_t class_id = class_of(layout, extent);

	if (class_id == layout->classes)
		return true;
	return class_id == entry.class_id && class_id < layout->classes &&
	       is_active(layout, extent) && ((extent->bits & IS_SLAB) != 0) == entry.is_slab;
}

static int add_blocks(struct jemalloc *jemalloc, const struct extent *extent,
		      struct progress *progress)
{
	const struct layout *layout = jemalloc->layout;
	uint64_t class_id = class_of(layout, extent);
	bool has_class = class_id < layout->classes;
	/* Before 5.3, a block that grows in place has no class for a moment. */
	bool grows = layout->release == RELEASE_5_2 && extent->at_hand &&
		     extent->pages.start >= progress->covered;

	if (!is_active(layout, extent) || (!has_class && !grows))
		return RS_OK;
	if (extent->pages.start < progress->covered) {
		rs_heap_fault(jemalloc->heap, extent->record, is_busy(jemalloc),
			      "two extents of jemalloc overlap");
		return RS_OK;
	}
	uint64_t room = rs_align_down(extent->pages.end - extent->address, RS_PAGE);
	uint64_t size = has_class ? size_of_class(layout, class_id) : room;

	progress->covered = extent->pages.end;
	if (rs_heap_add_tract(jemalloc->heap, extent->pages, rs_range_size(extent->pages),
			      &rs_jemalloc_flush) < 0)
		return jemalloc->heap->err->code;
	if ((extent->bits & IS_SLAB) && class_id < layout->small_classes)
		return add_slab(jemalloc, extent, size);
	/* From 5.3.1, a large block may be any number of pages short of its class. */
	if (has_class && class_id >= layout->small_classes && !extent->at_hand) {
		if (extent->address == extent->pages.start && room <= size)
			return rs_array_push(progress, *extent)
				       ? RS_OK
				       : rs_fail_memory(jemalloc->heap->err);
		progress->padded = true;
	}
	return add_block(jemalloc->heap, extent->address, rs_min(size, room), extent->at_hand);
}

static struct extent extent_at(const struct jemalloc *jemalloc, uint64_t record)
{
	const struct rs_heap *heap = jemalloc->heap;
	uint64_t address = rs_heap_word(heap, record + EXTENT_ADDRESS_AT);
	uint64_t start = rs_align_down(address, RS_PAGE);
	uint64_t size = rs_align_down(rs_heap_word(heap, record + EXTENT_SIZE_AT), RS_PAGE);

	return (struct extent){
		record, rs_heap_word(heap, record), address,
		(struct rs_range){ start, start + size },
		is_at_hand(jemalloc, (struct rs_range){ record, record + EXTENT_RECORD_SIZE })
	};
}

/* The tree does not list the free parts of a huge page. */
static struct rs_range memory_of(const struct layout *layout, const struct extent *extent)
{
	if (layout->release == RELEASE_5_2 || !(extent->bits & IN_HUGE_PAGE))
		return extent->pages;
	return (struct rs_range){ rs_align_down(extent->pages.start, HUGE_PAGE),
				  rs_align_up(extent->pages.end, HUGE_PAGE) };
}

/* An extent has entries for its first and last pages, and a slab for those between too. Pages that
 * are not understood stay unclaimed, and so are scanned as roots. */
static int read_entry(struct jemalloc *jemalloc, struct entry entry, void *context)
{
	struct progress *progress = context;
	uint64_t page = entry.page;
	const struct layout *layout = jemalloc->layout;
	struct rs_heap *heap = jemalloc->heap;
	struct extent extent = extent_at(jemalloc, entry.record);
	bool begins = page == extent.pages.start;
	bool in_place = rs_range_holds(extent.pages, page) &&
			(begins ? rs_heap_is_mapped(heap, extent.pages)
				: extent.record == progress->record || extent.at_hand);

	if (!in_place) {
		/* Entries of free pages lag behind while those are split and merged. */
		if (entry.class_id != layout->classes || !is_busy(jemalloc))
			rs_heap_fault(heap, extent.record, is_busy(jemalloc),
				      "jemalloc's extent of 0x%" PRIx64 " is elsewhere", page);
		return RS_OK;
	}
	if (!begins)
		return RS_OK;
	progress->record = extent.record;
	if (!rs_jemalloc_base(jemalloc->bases, extent.record) ||
	    (!extent.at_hand && !agrees_with(layout, &extent, entry))) {
		rs_heap_fault(heap, extent.record, is_busy(jemalloc),
			      "jemalloc's record of 0x%" PRIx64 " does not match its tree", page);
		return RS_OK;
	}
	if (rs_heap_claim(heap, memory_of(layout, &extent)) < 0)
		return heap->err->code;
	return add_blocks(jemalloc, &extent, progress);
}

int rs_jemalloc_walk_extents(struct jemalloc *jemalloc)
{
	struct rs_heap *heap = jemalloc->heap;
	RS_AUTO_FREE struct progress progress = { 0 };

	if (rs_jemalloc_walk_tree(jemalloc, read_entry, &progress) < 0)
		return heap->err->code;
	for (size_t i = 0; i < progress.count; i++)
		if (rs_heap_add(heap, progress.at[i].address,
				rs_range_size(progress.at[i].pages) -
					(progress.padded ? RS_PAGE : 0)) < 0)
			return heap->err->code;
	return rs_heap_claim_metadata(heap, jemalloc->root);
}
