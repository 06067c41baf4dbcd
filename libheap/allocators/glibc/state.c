/* Finds main_arena and mp_ among a module's variables, by their structure. */
#include "libheap/allocators/glibc/glibc.h"
#include "libheap/words.h"

enum {
	MOST_ARENAS = 1 << 16
};

/* Offsets in struct malloc_par from its member sbrk_base. */
#define COUNTS_AT (-UINT64_C(40)) /* three words of ints, with n_mmaps and n_mmaps_max */
#define MAPPED_BYTES_AT (-UINT64_C(16))
#define MOST_MAPPED_BYTES_AT (-UINT64_C(8))
#define CACHE_BINS_AT UINT64_C(8)
#define CACHE_MOST_BYTES_AT UINT64_C(16)
#define CACHE_COUNT_AT UINT64_C(24)

static const uint64_t heads[] = { ARENA_HEAD_WITH_FASTBINS, ARENA_HEAD_WITHOUT };

/* An empty bin links to itself, taken for a chunk. No size leads to the last, so it always is. */
static bool is_arena(const struct rs_heap *heap, uint64_t top_at)
{
	uint64_t last_bin = top_at + ARENA_BINS_AT + (BINS - 1) * UINT64_C(16);

	return rs_heap_word(heap, last_bin) == last_bin - CHUNK_HEADER &&
	       rs_heap_word(heap, last_bin + RS_WORD) == last_bin - CHUNK_HEADER &&
	       rs_heap_word(heap, top_at) != 0 && rs_heap_word(heap, top_at + ARENA_NEXT_AT) != 0;
}

/* Gives 1 if the arenas form a ring through `main`, with `head` bytes before each one's top. */
static int follow_ring(struct glibc *glibc, uint64_t main, uint64_t head)
{
	const struct rs_heap *heap = glibc->heap;
	uint64_t address = main;

	glibc->arenas.count = 0;
	while (glibc->arenas.count < MOST_ARENAS && is_arena(heap, address + head)) {
		struct arena arena = { .address = address,
				       .top_at = address + head,
				       .locked = (uint32_t)rs_heap_word(heap, address) != 0 };

		if (!rs_array_push(&glibc->arenas, arena))
			return rs_fail_memory(heap->err);
		address = rs_heap_word(heap, arena.top_at + ARENA_NEXT_AT);
		if (address == main)
			return 1;
	}
	return 0;
}

static int find_arenas(struct glibc *glibc)
{
	struct rs_word_walk walk = rs_word_walk_over(glibc->heap, glibc->module->data);
	int found = 0;

	while (found == 0 && rs_word_walk_next(&walk)) {
		uint64_t top_at = walk.address - (BINS - 1) * UINT64_C(16) - ARENA_BINS_AT;

		for (size_t i = 0;
		     walk.word == walk.address - CHUNK_HEADER && found == 0 && i < RS_COUNT(heads);
		     i++)
			found = follow_ring(glibc, top_at - heads[i], heads[i]);
	}
	return found;
}

/* By the arena's size or else by the first chunk, so that one corrupt header does not hide it. */
static bool begins_main_arena(const struct glibc *glibc, uint64_t base)
{
	const struct rs_heap *heap = glibc->heap;
	uint64_t top_at = glibc->arenas.at[0].top_at;
	uint64_t top = rs_heap_word(heap, top_at);
	uint64_t size = rs_heap_word(heap, top_at + ARENA_SYSTEM_MEMORY_AT);
	uint64_t first = rs_align_up(base, CHUNK_HEADER);

	return base + size == top + chunk_size(heap, top) ||
	       (rs_heap_word(heap, first) == 0 &&
		(rs_heap_word(heap, first + CHUNK_SIZE_AT) & 15) == PREV_INUSE &&
		chunk_size(heap, first) >= CHUNK_LEAST && chunk_size(heap, first) <= size);
}

/* Whether `at` may be mp_.sbrk_base, whose value is `base`. */
static bool is_parameters(const struct glibc *glibc, uint64_t at, uint64_t base)
{
	const struct rs_heap *heap = glibc->heap;
	uint64_t bins = rs_heap_word(heap, at + CACHE_BINS_AT);
	uint64_t most_bytes = rs_heap_word(heap, at + CACHE_MOST_BYTES_AT);
	uint64_t mapped = rs_heap_word(heap, at + MAPPED_BYTES_AT);
	uint64_t most_mapped = rs_heap_word(heap, at + MOST_MAPPED_BYTES_AT);

	/* The cache's two limits say the same in different units, unless it takes large chunks. */
	bool limits_agree = bins >= 1 && bins <= 64 && most_bytes <= 8 * RS_MIB &&
			    most_bytes + 24 >= bins * 16 &&
			    (bins == 64 || most_bytes <= bins * 16 + 48);

	return limits_agree && rs_heap_word(heap, at + CACHE_COUNT_AT) <= UINT16_MAX &&
	       (mapped | most_mapped) % RS_PAGE == 0 && most_mapped >> RS_ADDRESS_BITS == 0 &&
	       (base == 0 ? bins == 64 && rs_heap_word(heap, at + COUNTS_AT + RS_WORD) != 0
			  : begins_main_arena(glibc, base));
}

/* From 2.35, a further int moves n_mmaps down by four bytes, to where earlier releases have the
 * upper half of arena_max, which is 0. */
static uint64_t count_mapped_chunks(const struct rs_heap *heap, uint64_t at)
{
	uint64_t moved = rs_heap_word(heap, at + COUNTS_AT) >> 32;

	if (rs_heap_word(heap, at + MAPPED_BYTES_AT) == 0)
		return 0;
	return moved != 0 ? moved : (uint32_t)rs_heap_word(heap, at + COUNTS_AT + RS_WORD);
}

/* mp_ and main_arena are neighbours, since one file defines both with initial values. */
static int find_parameters(struct glibc *glibc)
{
	uint64_t main = glibc->arenas.at[0].address;
	struct rs_heap *heap = glibc->heap;
	struct rs_word_walk walk = rs_word_walk_over(
		heap,
		rs_range_overlap(glibc->module->data,
				 (struct rs_range){ main - 2 * RS_PAGE, main + 2 * RS_PAGE }));
	bool grown = rs_heap_word(heap, glibc->arenas.at[0].top_at + ARENA_SYSTEM_MEMORY_AT) != 0;

	while (rs_word_walk_next(&walk)) {
		if ((grown && walk.word == 0) || !is_parameters(glibc, walk.address, walk.word))
			continue;
		glibc->counts_known = true;
		glibc->first_break = walk.word;
		glibc->mapped_chunks = count_mapped_chunks(heap, walk.address);
		glibc->mapped_bytes = rs_heap_word(heap, walk.address + MAPPED_BYTES_AT);
		return rs_heap_claim_metadata(heap, (struct rs_range){ walk.address + COUNTS_AT,
								       walk.address + RS_WORD });
	}
	return RS_OK;
}

int rs_glibc_find_state(struct glibc *glibc)
{
	/* In any other module, a search could take long and would find nothing. */
	if (!glibc->module->executable && !rs_module_is_libc(glibc->module) &&
	    rs_range_size(glibc->module->data) > RS_MIB)
		return 0;
	int found = find_arenas(glibc);

	for (size_t i = 0; found > 0 && i < glibc->arenas.count; i++) {
		const struct arena *arena = &glibc->arenas.at[i];

		if (rs_heap_claim_metadata(
			    glibc->heap,
			    (struct rs_range){ arena->address, arena->top_at + ARENA_END_AT }) < 0)
			return glibc->heap->err->code;
	}
	return found > 0 && find_parameters(glibc) < 0 ? glibc->heap->err->code : found;
}

bool rs_glibc_is_unused(const struct rs_heap *heap, const struct rs_module *module)
{
	for (struct rs_word_walk walk = rs_word_walk_over(heap, module->data);
	     rs_word_walk_next(&walk);) {
		uint64_t top_at = walk.address - ARENA_NEXT_AT;

		/* It begins as a ring of one, without a top chunk. */
		for (size_t i = 0; i < RS_COUNT(heads); i++)
			if (walk.word == top_at - heads[i] && rs_heap_word(heap, top_at) == 0)
				return true;
	}
	return false;
}
