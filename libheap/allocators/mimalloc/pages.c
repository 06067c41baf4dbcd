/* A slot holds a block unless it is on one of its page's lists. */
#include <inttypes.h>

#include "libheap/allocators/mimalloc/mimalloc.h"

/* Offsets in mi_page_t that all versions share. */
#define PAGE_CAPACITY_AT UINT64_C(10)
#define PAGE_RESERVED_AT UINT64_C(12)
#define PAGE_FLAGS_AT UINT64_C(14)
#define PAGE_FREE_AT UINT64_C(16)
#define HAS_ALIGNED 2

#define PAGE_TAG_AT UINT64_C(8)
#define TAG_SHIFT 3
#define TAG_MASK 15

/* An early page has this for the size of a slot that fills it and is at least so large. */
#define SIZE_OF_PAGE (2 * RS_GIB)

/* A number of 1, 2 or 4 bytes. */
static uint64_t field(const struct rs_heap *heap, uint64_t at, unsigned bytes)
{
	return rs_heap_bits(heap, at) & ((UINT64_C(1) << bytes * 8) - 1);
}

static uint64_t gap_before_slots(enum first_slot rule, uint64_t slot_size)
{
	if (rule == AFTER_FIXED_GAP)
		return slot_size <= 1024 ? 384 : 0;
	if (slot_size <= 64)
		return 3 * slot_size;
	return slot_size <= 512 ? slot_size : 0;
}

static void place_slots(const struct rs_heap *heap, const struct layout *layout, struct page *page)
{
	uint64_t size_at = page->entry + layout->page->slot_size_at;

	if (layout->first_slot == AS_RECORDED) {
		page->slot_size = rs_heap_word(heap, size_at);
		page->first_slot = rs_heap_word(heap, size_at + RS_WORD);
		return;
	}
	page->slot_size = field(heap, size_at, 4);
	if (page->slot_size == SIZE_OF_PAGE)
		page->slot_size = rs_range_size(page->slices);
	page->first_slot =
		page->slices.start + gap_before_slots(layout->first_slot, page->slot_size);
}

/* The number of the slot that starts at `address`, or one that is past the last. */
static uint64_t slot_at(const struct page *page, uint64_t address)
{
	uint64_t offset = address - page->first_slot;

	return offset % page->slot_size == 0 ? offset / page->slot_size : page->reserved;
}

static bool is_sound(const struct rs_heap *heap, struct rs_range segment, const struct page *page)
{
	if (page->slices.end > segment.end || !rs_range_holds(page->slices, page->first_slot) ||
	    page->slot_size == 0 || (page->first_slot | page->slot_size) % RS_WORD != 0 ||
	    page->reserved != (page->slices.end - page->first_slot) / page->slot_size ||
	    page->capacity > page->reserved || page->used > page->reserved)
		return false;
	for (size_t i = 0; i < RS_COUNT(page->free_at); i++) {
		uint64_t head = rs_heap_word(heap, page->free_at[i]);

		if (head != 0 && slot_at(page, head) >= page->reserved)
			return false;
	}
	return true;
}

/* Each entry is judged alone, since a thread may be splitting or joining runs of slices. It does
 * that, and sets up and clears pages, only where no slot is used. */
enum page_state rs_mimalloc_page(const struct mimalloc *mimalloc, const struct layout *layout,
				 struct rs_range segment, uint64_t slice, struct page *page)
{
	const struct rs_heap *heap = mimalloc->heap;
	const struct page_layout *members = layout->page;
	uint64_t entry = segment.start + layout->table_at + slice * members->size;
	uint64_t start = segment.start + slice * SLICE;
	uint64_t used =
		field(heap, entry + members->used_at, layout->first_slot == AS_RECORDED ? 2 : 4);

	/* At rest an empty page is checked too: a double free may have made it seem so. */
	if (used == 0 && (mimalloc->busy || field(heap, entry + PAGE_CAPACITY_AT, 2) == 0))
		return NO_PAGE;
	*page = (struct page){
		.entry = entry,
		.slices = { start, start + field(heap, entry, 4) * SLICE },
		.reserved = field(heap, entry + PAGE_RESERVED_AT, 2),
		.capacity = field(heap, entry + PAGE_CAPACITY_AT, 2),
		.used = used,
		.free_at = { entry + PAGE_FREE_AT, entry + members->local_free_at },
		.remote_free_at = entry + members->remote_free_at,
		.owner = rs_heap_word(heap, entry + members->remote_free_at + RS_WORD),
		.next_at = entry + members->remote_free_at + 2 * RS_WORD,
		.padded = (field(heap, entry + PAGE_FLAGS_AT, 1) & HAS_ALIGNED) != 0,
	};
	place_slots(heap, layout, page);
	return is_sound(heap, segment, page) ? SOUND_PAGE : UNSOUND_PAGE;
}

struct free_slots {
	uint64_t count;
	uint64_t last_link; /* where the last list that has a slot ends */
	uint64_t bits[(UINT16_MAX + 1) / 64];
};

static bool is_free(const struct free_slots *slots, uint64_t slot)
{
	return (slots->bits[slot / 64] >> slot % 64 & 1) != 0;
}

/* While the owner joins its lists they share slots, and new slots are listed before they count. */
static bool follow_list(const struct mimalloc *mimalloc, const struct page *page, uint64_t at,
			struct free_slots *slots)
{
	for (uint64_t link; (link = rs_heap_word(mimalloc->heap, at)) != 0; at = link) {
		uint64_t slot = slot_at(page, link);
		bool known = slot < page->capacity && is_free(slots, slot);

		if (mimalloc->busy && (known || (slot >= page->capacity && slot < page->reserved)))
			return true;
		if (known || slot >= page->capacity) {
			rs_heap_fault(mimalloc->heap, at, mimalloc->busy,
				      "a list of free blocks leads to 0x%" PRIx64 ", %s", link,
				      known ? "which was freed twice" : "which cannot be on it");
			return false;
		}
		slots->bits[slot / 64] |= UINT64_C(1) << slot % 64;
		slots->count++;
		slots->last_link = link;
	}
	return true;
}

static bool find_free_slots(const struct mimalloc *mimalloc, const struct page *page,
			    struct free_slots *slots)
{
	slots->count = 0;
	slots->last_link = page->entry;
	memset(slots->bits, 0, (page->capacity + 63) / 64 * sizeof *slots->bits);
	for (size_t i = 0; i < RS_COUNT(page->free_at); i++)
		if (!follow_list(mimalloc, page, page->free_at[i], slots))
			return false;
	uint64_t counted = slots->count + page->used;

	/* malloc and free change a list and the count one after the other. */
	if (rs_max(counted, page->capacity) - rs_min(counted, page->capacity) <= mimalloc->busy)
		return true;
	rs_heap_fault(mimalloc->heap, slots->last_link, mimalloc->busy,
		      "a page of %" PRIu64 " blocks has %" PRIu64 " in use and %" PRIu64 " free",
		      page->capacity, page->used, slots->count);
	return false;
}

void rs_mimalloc_read_remote_frees(struct mimalloc *mimalloc, uint64_t at)
{
	struct rs_heap *heap = mimalloc->heap;

	for (uint64_t link = rs_heap_word(heap, at) & ~REMOTE_FLAGS; link != 0;
	     at = link, link = rs_heap_word(heap, at)) {
		if (rs_heap_cached(heap, link) != 0)
			continue;
		rs_heap_fault(heap, at, mimalloc->busy,
			      "a list of blocks that other threads freed leads to 0x%" PRIx64
			      ", which is none or was freed twice",
			      link);
		return;
	}
}

void rs_mimalloc_check_link(struct mimalloc *mimalloc, uint64_t at)
{
	uint64_t link = rs_heap_word(mimalloc->heap, at);

	if (link == 0 || rs_ranges_hold(&mimalloc->segments, link))
		return;
	mimalloc->damaged = true;
	rs_heap_fault(mimalloc->heap, rs_align_down(link, SEGMENT), mimalloc->busy,
		      "the link at 0x%" PRIx64 " leads to no segment of mimalloc", at);
}

static bool add_tag(struct rs_heap *heap, const struct page *page)
{
	uint8_t tag = field(heap, page->entry + PAGE_TAG_AT, 1) >> TAG_SHIFT & TAG_MASK;

	return rs_array_push(&heap->tags, (struct rs_tagged){ page->slices, tag });
}

int rs_mimalloc_read_page(struct mimalloc *mimalloc, const struct page *page)
{
	struct rs_heap *heap = mimalloc->heap;
	struct rs_addresses *owners = &mimalloc->owners;
	struct free_slots slots;

	if (!find_free_slots(mimalloc, page, &slots))
		return 0;
	for (uint64_t i = 0; i < page->capacity; i++)
		if (!is_free(&slots, i) &&
		    rs_heap_add(heap, page->first_slot + i * page->slot_size, page->slot_size) < 0)
			return heap->err->code;
	rs_mimalloc_read_remote_frees(mimalloc, page->remote_free_at);
	if (rs_heap_add_tract(heap, page->slices, rs_range_size(page->slices),
			      &rs_mimalloc_collect) < 0)
		return heap->err->code;
	if (page->padded && rs_heap_allow_padding(heap, page->slices) < 0)
		return heap->err->code;
	if (mimalloc->layout->page->has_tag && !add_tag(heap, page))
		return rs_fail_memory(heap->err);
	if (page->owner == 0)
		return 1;
	rs_mimalloc_check_link(mimalloc, page->next_at);
	if ((owners->count == 0 || owners->at[owners->count - 1] != page->owner) &&
	    !rs_array_push(owners, page->owner))
		return rs_fail_memory(heap->err);
	return 1;
}
