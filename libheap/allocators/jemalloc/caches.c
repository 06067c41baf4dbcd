/* Thread caches (tcache_t). Each bin is a stack of addresses that grows downwards, and a cache's
 * stacks lie in one block of jemalloc's own. */
#include <inttypes.h>

#include "libheap/allocators/jemalloc/jemalloc.h"

#define BIN_SIZE UINT64_C(24)
#define BIN_LIMITS_AT UINT64_C(16)

/* From 5.3, a cache points to its slow part, which ends with the stacks and a pointer back. */
#define BINS_AT_5_3 UINT64_C(8)
#define SLOW_ARENA_AT UINT64_C(40)
#define LEAST_SLOW_SIZE UINT64_C(160)
#define MOST_SLOW_SIZE UINT64_C(320)
#define MOST_SLOW_DISTANCE UINT64_C(8192)
#define MOST_STACK_SIZE UINT64_C(65536)
#define END_MARK_5_3_0 UINT64_C(0xa7a7a7a7a7a7a7a7)
#define END_MARK_5_3_1 UINT64_C(0x7a7a7a7a7a7a7a7b)
#define MOST_LARGE_BINS_5_3 37 /* 5.3.1 has 5 */

/* Before, the arena and some counters lie between the small bins and the large ones. */
#define BINS_AT_5_2 UINT64_C(16)
#define FIRST_STACK_SIZE_5_2 (200 * RS_WORD)
#define MOST_LINKS_SIZE UINT64_C(96)
#define COUNTERS_AT UINT64_C(12) /* from the arena */

struct cache {
	uint64_t address;
	enum owner owner;
	/* It has no arena before it is ready, and none once it is being destroyed. */
	bool has_arena;
	uint64_t stacks_at; /* a word that leads to the stacks */
	struct rs_range stacks;
	uint64_t first_bottom;
	uint64_t large_bins;
};

/* Places in a bin's stack, from the lowest. */
struct bin {
	uint64_t bottom;
	uint64_t stash_end; /* blocks that are kept back to catch a use after free */
	uint64_t head;
	uint64_t end;
};

static unsigned count_bins(const struct layout *layout)
{
	return layout->release == RELEASE_5_3 ? layout->small_classes + MOST_LARGE_BINS_5_3
					      : layout->classes;
}

static bool recognise_5_3(const struct jemalloc *jemalloc, struct cache *cache)
{
	const struct rs_heap *heap = jemalloc->heap;
	uint64_t slow = rs_heap_word(heap, cache->address);
	uint64_t bins = cache->address + BINS_AT_5_3;
	uint64_t at = slow + SLOW_ARENA_AT;

	if (slow - cache->address + MOST_SLOW_DISTANCE > 2 * MOST_SLOW_DISTANCE ||
	    slow == cache->address)
		return false;
	cache->has_arena = is_arena_at(jemalloc, at);
	while (rs_heap_word(heap, at + RS_WORD) != cache->address)
		if ((at += RS_WORD) >= slow + MOST_SLOW_SIZE)
			return false;
	uint64_t start = rs_heap_word(heap, at);
	const struct base *base = rs_jemalloc_base(jemalloc->bases, start);
	uint64_t head = rs_heap_word(heap, bins);
	/* 5.3.1 clears the bins of a cache that is switched off. */
	bool cleared = head == 0 && start % RS_PAGE == 0 && at - slow >= LEAST_SLOW_SIZE &&
		       rs_heap_word(heap, slow + SLOW_ARENA_AT) == 0;

	if (!cache->has_arena && (start == 0 || (!cleared && head - start > MOST_STACK_SIZE)))
		return false;
	cache->stacks_at = at;
	/* 5.3.1 takes the stacks from a base, if those are on huge pages. */
	cache->stacks = base ? (struct rs_range){ start, base->range.end }
			     : rs_blocks_range(&heap->blocks, start);
	cache->first_bottom = start + RS_WORD;
	cache->large_bins = bins + jemalloc->layout->small_classes * BIN_SIZE;
	return true;
}

static bool recognise_5_2(const struct jemalloc *jemalloc, struct cache *cache)
{
	const struct rs_heap *heap = jemalloc->heap;
	unsigned small = jemalloc->layout->small_classes;
	uint64_t bins = cache->address + BINS_AT_5_2;
	uint64_t first_end = rs_heap_word(heap, bins + BIN_LIMITS_AT);
	uint64_t links = bins + small * BIN_SIZE;
	uint64_t at = links;

	/* Counters of bytes come before the bins, and may differ by just that much. */
	if (rs_heap_word(heap, bins + BIN_SIZE + BIN_LIMITS_AT) !=
		    first_end + FIRST_STACK_SIZE_5_2 ||
	    !rs_heap_is_mapped(heap,
			       (struct rs_range){ first_end - FIRST_STACK_SIZE_5_2, first_end }))
		return false;
	/* Later bins can pass that test too, but follow another bin. */
	if (first_end - rs_heap_word(heap, bins - RS_WORD) <= FIRST_STACK_SIZE_5_2 ||
	    rs_heap_word(heap, links - RS_WORD) - first_end > small * FIRST_STACK_SIZE_5_2)
		return false;
	while (at < links + MOST_LINKS_SIZE && !is_arena_at(jemalloc, at))
		at += RS_WORD;
	cache->has_arena = at < links + MOST_LINKS_SIZE;
	cache->stacks_at = bins + BIN_LIMITS_AT;
	cache->first_bottom = first_end - FIRST_STACK_SIZE_5_2;
	/* An explicit cache is in the same block as its stacks. */
	cache->stacks = rs_blocks_range(
		&heap->blocks, cache->owner == ANYONE ? cache->address : cache->first_bottom);
	cache->large_bins = rs_align_up(at + COUNTERS_AT + small, RS_WORD);
	return true;
}

/* Only the low 16 bits of its limits are stored. */
static struct bin bin_5_3(const struct rs_heap *heap, uint64_t at, uint64_t bottom)
{
	uint64_t head = rs_heap_word(heap, at);
	uint64_t limits = rs_heap_word(heap, at + BIN_LIMITS_AT);

	return (struct bin){ bottom, head - (head - (limits >> 16)) % MOST_STACK_SIZE, head,
			     head + ((limits >> 32) - head) % MOST_STACK_SIZE };
}

/* The count is -1 for a moment when malloc finds the bin empty. */
static struct bin bin_5_2(const struct rs_heap *heap, uint64_t at, uint64_t bottom)
{
	uint64_t end = rs_heap_word(heap, at + BIN_LIMITS_AT);
	uint64_t count = rs_heap_word(heap, at) >> 32;

	return (struct bin){ bottom, bottom, end - (count == UINT32_MAX ? 0 : count) * RS_WORD,
			     end };
}

static uint64_t bin_address(const struct layout *layout, const struct cache *cache, unsigned index)
{
	if (index >= layout->small_classes)
		return cache->large_bins + (index - layout->small_classes) * BIN_SIZE;
	return cache->address + (layout->release == RELEASE_5_3 ? BINS_AT_5_3 : BINS_AT_5_2) +
	       index * BIN_SIZE;
}

static struct bin bin_at(const struct jemalloc *jemalloc, uint64_t at, uint64_t bottom)
{
	return (jemalloc->layout->release == RELEASE_5_3 ? bin_5_3 : bin_5_2)(jemalloc->heap, at,
									      bottom);
}

/* A bin that is not in use has no stack, or an empty one among the constants. */
static bool is_unused(const struct jemalloc *jemalloc, struct bin bin)
{
	return bin.end == 0 || rs_range_holds(jemalloc->module->range, bin.end);
}

static bool is_in_order(struct bin bin)
{
	return bin.bottom <= bin.stash_end && bin.stash_end <= bin.head && bin.head <= bin.end &&
	       bin.end - bin.bottom <= MOST_STACK_SIZE;
}

static int hold_slots(struct rs_heap *heap, struct rs_range slots)
{
	for (uint64_t at = slots.start; at < slots.end; at += RS_WORD)
		if (rs_heap_hold(heap, rs_heap_word(heap, at)) < 0)
			return heap->err->code;
	return RS_OK;
}

static void free_slots(struct jemalloc *jemalloc, const struct cache *cache, unsigned index,
		       struct rs_range slots)
{
	struct rs_heap *heap = jemalloc->heap;
	uint64_t size = size_of_class(jemalloc->layout, index);

	for (uint64_t at = slots.start; at < slots.end; at += RS_WORD) {
		uint64_t block = rs_heap_word(heap, at);

		if (rs_blocks_size(&heap->blocks, block) == size) {
			rs_heap_cached(heap, block);
		} else if (cache->owner != GONE) {
			jemalloc->damaged[index] = true;
			rs_heap_fault(heap, at, is_busy(jemalloc),
				      "jemalloc's cache has 0x%" PRIx64
				      ", which is no such block or was freed twice",
				      block);
		}
	}
}

static int read_bin(struct jemalloc *jemalloc, const struct cache *cache, unsigned index,
		    struct bin bin)
{
	uint64_t at = bin_address(jemalloc->layout, cache, index);
	struct rs_range top = { bin.head, bin.head };

	if (cache->owner == BUSY || (cache->owner == ANYONE && is_busy(jemalloc))) {
		/* A fill takes blocks before the bin counts them, and a flush leaves them in the
		 * bin while other threads already have them again. */
		if (is_at_hand(jemalloc, (struct rs_range){ at, at + BIN_SIZE }) ||
		    is_at_hand(jemalloc, (struct rs_range){ bin.bottom, bin.end + 1 }))
			return hold_slots(jemalloc->heap, (struct rs_range){ bin.bottom, bin.end });
		/* The head may move before its slot is read or written. */
		top = (struct rs_range){ rs_max(bin.head - RS_WORD, bin.stash_end),
					 rs_min(bin.head + RS_WORD, bin.end) };
	}
	free_slots(jemalloc, cache, index, (struct rs_range){ bin.bottom, bin.stash_end });
	free_slots(jemalloc, cache, index, (struct rs_range){ top.end, bin.end });
	return hold_slots(jemalloc->heap, top);
}

static void lose_bins(struct jemalloc *jemalloc, unsigned first, uint64_t address, bool busy)
{
	rs_heap_fault(jemalloc->heap, address, busy, "jemalloc's cache does not match its stacks");
	for (unsigned i = first; i < count_bins(jemalloc->layout); i++)
		jemalloc->damaged[i] = true;
}

static bool ends_stacks(const struct rs_heap *heap, uint64_t at)
{
	return rs_heap_word(heap, at) == END_MARK_5_3_0 || rs_heap_word(heap, at) == END_MARK_5_3_1;
}

static int read_bins(struct jemalloc *jemalloc, const struct cache *cache)
{
	const struct layout *layout = jemalloc->layout;
	uint64_t bottom = cache->first_bottom;

	for (unsigned i = 0; i < count_bins(layout) && !ends_stacks(jemalloc->heap, bottom); i++) {
		uint64_t at = bin_address(layout, cache, i);
		struct bin bin = bin_at(jemalloc, at, bottom);

		if (is_unused(jemalloc, bin))
			continue;
		if (!is_in_order(bin) || bin.end > cache->stacks.end) {
			lose_bins(jemalloc, i, at, is_busy(jemalloc));
			break;
		}
		if (read_bin(jemalloc, cache, i, bin) < 0)
			return jemalloc->heap->err->code;
		bottom = bin.end;
	}
	return RS_OK;
}

/* A cache that was switched off still points into its stacks, whose memory is used again. */
static int claim_pointers(const struct jemalloc *jemalloc, const struct cache *cache)
{
	const struct layout *layout = jemalloc->layout;
	struct rs_heap *heap = jemalloc->heap;
	struct rs_range bins = { cache->address, cache->address };
	uint64_t bottom = cache->first_bottom;

	/* Other variables follow the last bin, and the mark behind its stack may be gone. */
	for (unsigned i = 0; layout->release == RELEASE_5_3 && i < count_bins(layout); i++) {
		uint64_t at = bin_address(layout, cache, i);
		struct bin bin = bin_at(jemalloc, at, bottom);

		if (is_unused(jemalloc, bin))
			continue;
		if (!is_in_order(bin))
			break;
		bins.end = at + BIN_SIZE;
		bottom = bin.end;
	}
	/* Without the arena, the place of the large bins is not known to the word. */
	if (layout->release == RELEASE_5_2)
		bins.end = bin_address(layout, cache, count_bins(layout)) - MOST_LINKS_SIZE;
	if (rs_heap_claim_metadata(heap, bins) < 0)
		return heap->err->code;
	return rs_heap_claim_metadata(
		heap, (struct rs_range){ cache->stacks_at, cache->stacks_at + RS_WORD });
}

int rs_jemalloc_read_cache(struct jemalloc *jemalloc, uint64_t address, enum owner owner)
{
	struct rs_heap *heap = jemalloc->heap;
	struct cache cache = { .address = address, .owner = owner };
	bool is_5_3 = jemalloc->layout->release == RELEASE_5_3;

	if (!(is_5_3 ? recognise_5_3 : recognise_5_2)(jemalloc, &cache))
		return RS_OK;
	bool has_stacks = rs_range_holds(cache.stacks, cache.first_bottom);

	/* Its thread may be making or destroying it; then it still has to keep its stacks alive. */
	if (!cache.has_arena)
		return owner == IDLE ? claim_pointers(jemalloc, &cache) : RS_OK;
	if (owner == ANYONE && !has_stacks)
		return RS_OK;
	if (!has_stacks) {
		lose_bins(jemalloc, 0, cache.stacks_at, owner == BUSY);
		return RS_OK;
	}
	if (rs_blocks_remove(&heap->blocks, cache.stacks.start) != 0 &&
	    rs_heap_claim_metadata(heap, cache.stacks) < 0)
		return heap->err->code;
	return read_bins(jemalloc, &cache);
}
