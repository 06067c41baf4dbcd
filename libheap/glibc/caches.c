/* The lists of free chunks. Those in a thread cache or a fastbin look in use from outside. */
#include <inttypes.h>

#include "libheap/glibc/glibc.h"
#include "libheap/survey.h"
#include "libscan/descriptor.h"

enum {
	SMALL_CACHE_BINS = 64,
	ALL_CACHE_BINS = 76,
	NEIGHBOURS = 4
};

/* struct tcache_perthread_struct: a count for each bin, then the head of each. */
struct cache_layout {
	uint64_t heads_at;
	uint64_t bins;
};

static const struct cache_layout layouts[] = {
	{ 64, 64 },              /* until 2.29 */
	{ 128, 64 },             /* counts of two bytes */
	{ 152, ALL_CACHE_BINS }, /* from 2.42, with bins for large chunks */
};

/* From 2.32, a link is mixed with its own address. A plain one is 0 or leads to a block of the
 * right size, which a mixed one cannot do by chance; so we need not know the version. */
static uint64_t follow(const struct rs_heap *heap, uint64_t block, uint64_t to_block)
{
	uint64_t link = rs_heap_word(heap, block);

	if (link == 0 || rs_blocks_size(&heap->blocks, link + to_block) != 0)
		return link;
	return link ^ (block >> 12);
}

/* Frees the list at `link`, whose links point `to_block` before their blocks. With a `size` of 0,
 * the blocks may have any. */
static void free_list(struct glibc *glibc, uint64_t link, uint64_t to_block, uint64_t size,
		      const char *kind)
{
	struct rs_heap *heap = glibc->heap;

	for (uint64_t entry = rs_heap_word(heap, link); entry != 0;
	     entry = follow(heap, link, to_block)) {
		uint64_t found = rs_blocks_size(&heap->blocks, entry + to_block);

		if (found == 0 || (size != 0 && found != size)) {
			/* A chunk may be in a run that could not be walked, which has its own note.
			 */
			if (rs_ranges_hold(&heap->claimed, entry) || !heap->notes.incomplete)
				rs_heap_fault(heap, link, glibc->busy,
					      "a link in a %s leads to 0x%" PRIx64
					      ", which is no such chunk or was freed twice",
					      kind, entry);
			return;
		}
		link = entry + to_block;
		rs_heap_cached(heap, link);
	}
}

static uint64_t usable_size_of_bin(uint64_t bin)
{
	return bin < SMALL_CACHE_BINS ? CHUNK_LEAST + bin * CHUNK_HEADER - RS_WORD : 0;
}

static const struct cache_layout *layout_of(const struct rs_heap *heap, uint64_t block)
{
	uint64_t size = rs_blocks_size(&heap->blocks, block);

	for (size_t i = 0; i < RS_COUNT(layouts); i++) {
		uint64_t least = rs_align_up(layouts[i].heads_at + (layouts[i].bins + 1) * RS_WORD,
					     CHUNK_HEADER) -
				 RS_WORD;

		/* malloc does not split off a rest of 16 bytes, and 2.43 may ask for 16 more. */
		if (size >= least &&
		    size - least <= (layouts[i].bins == ALL_CACHE_BINS ? 2 : 1) * CHUNK_HEADER)
			return &layouts[i];
	}
	return NULL;
}

static int read_cache(struct glibc *glibc, uint64_t cache, const struct cache_layout *layout)
{
	uint64_t size = rs_blocks_remove(&glibc->heap->blocks, cache);

	for (uint64_t bin = 0; bin < layout->bins; bin++)
		free_list(glibc, cache + layout->heads_at + bin * RS_WORD, 0,
			  usable_size_of_bin(bin), "thread's cache");
	return rs_ranges_add(&glibc->heap->metadata, (struct rs_range){ cache, cache + size })
		       ? RS_OK
		       : rs_fail_memory(glibc->heap->err);
}

static bool is_arena(const struct glibc *glibc, uint64_t word)
{
	const struct arena *arenas = glibc->arenas.at;

	if (word == arenas[0].address)
		return true;
	for (size_t i = 1; word % RS_PAGE == arenas[glibc->arenas.count - 1].address % RS_PAGE &&
			   i < glibc->arenas.count;
	     i++)
		if (word == arenas[i].address)
			return true;
	return false;
}

/* From 2.42, a bin counts its free places, so all empty bins have one count, which is not 0. A
 * thread may be changing one bin, and another may be corrupt. */
static bool counts_places(const struct rs_heap *heap, uint64_t cache,
			  const struct cache_layout *layout)
{
	uint16_t places[ALL_CACHE_BINS] = { 0 };
	uint64_t most = 0;
	int odd = 0;

	if (!layout || layout->bins != ALL_CACHE_BINS)
		return false;
	rs_memory_read(&heap->subject->image->memory, cache, places, sizeof places);
	for (size_t bin = 0; bin < ALL_CACHE_BINS; bin++)
		most = rs_max(most, places[bin]);
	for (size_t bin = 0; bin < ALL_CACHE_BINS; bin++) {
		uint64_t head = rs_heap_word(heap, cache + layout->heads_at + bin * RS_WORD);

		odd += head == 0 ? places[bin] != most
				 : !rs_heap_is_mapped(heap,
						      (struct rs_range){ head, head + RS_WORD });
	}
	return most != 0 && odd <= 2;
}

/* Until 2.42, the thread-local variables `tcache` and `thread_arena` are neighbours. Later ones
 * give `tcache` an initial value, which moves it to another section. */
static int find_cache_of(struct glibc *glibc, struct rs_range tls)
{
	for (struct rs_word_walk walk = rs_word_walk_over(glibc->heap, tls);
	     rs_word_walk_next(&walk);) {
		const struct cache_layout *own = layout_of(glibc->heap, walk.word);

		if (counts_places(glibc->heap, walk.word, own))
			return read_cache(glibc, walk.word, own);
		for (uint64_t step = 1; step <= 2 * NEIGHBOURS && is_arena(glibc, walk.word);
		     step++) {
			uint64_t away = (step + 1) / 2 * RS_WORD;
			uint64_t cache = rs_heap_word(glibc->heap, step % 2 ? walk.address - away
									    : walk.address + away);
			const struct cache_layout *layout = layout_of(glibc->heap, cache);

			if (layout)
				return read_cache(glibc, cache, layout);
		}
	}
	return RS_OK;
}

static int read_thread_caches(struct glibc *glibc)
{
	struct rs_descriptors descriptors = { 0 };
	struct rs_heap *heap = glibc->heap;
	int status = rs_descriptors_list(heap->subject, &descriptors, heap->err);

	/* Also of ended threads: neither a fork nor the main thread's pthread_exit empties them. */
	for (size_t i = 0; status == RS_OK && i < descriptors.count; i++)
		status = find_cache_of(glibc, descriptors.at[i].static_tls);
	rs_array_free(&descriptors);
	return status;
}

/* Every chunk that looks free must be in a bin, and nothing else. */
static void check_bins(struct glibc *glibc, const struct arena *arena)
{
	struct rs_heap *heap = glibc->heap;
	uint64_t listed = 0;

	for (uint64_t i = 0; i < BINS; i++) {
		uint64_t bin = arena->top_at + ARENA_BINS_AT + i * 16 - CHUNK_HEADER;

		for (uint64_t chunk = bin, next;; chunk = next) {
			next = rs_heap_word(heap, chunk + CHUNK_FORWARD_AT);
			if (rs_heap_word(heap, next + CHUNK_BACKWARD_AT) != chunk) {
				rs_heap_fault(heap,
					      rs_ranges_hold(&heap->claimed, next)
						      ? next + CHUNK_BACKWARD_AT
						      : chunk + CHUNK_FORWARD_AT,
					      false, "the links of a free chunk do not match");
				return;
			}
			if (next == bin || ++listed > arena->free_chunks)
				break;
		}
	}
	if (listed != arena->free_chunks)
		rs_heap_fault(heap, arena->address, false,
			      "an arena's bins do not list its %" PRIu64 " free chunks",
			      arena->free_chunks);
}

/* A list that a thread has detached, to merge or return its chunks, is known only by its head. */
static int hold_list(struct glibc *glibc, uint64_t block)
{
	struct rs_heap *heap = glibc->heap;
	uint64_t size = rs_blocks_size(&heap->blocks, block);

	/* Its links point at blocks in a thread's cache, and at chunks in a fastbin. */
	for (uint64_t to_block = 0; size != 0 && to_block <= CHUNK_HEADER;
	     to_block += CHUNK_HEADER) {
		uint64_t lagging = block;

		for (uint64_t at = block, steps = 1; rs_blocks_size(&heap->blocks, at) == size;
		     steps++) {
			if (rs_heap_hold(heap, at) < 0)
				return heap->err->code;
			/* The marker follows plain links to blocks by itself. */
			if (to_block == 0 && follow(heap, at, 0) == rs_heap_word(heap, at))
				break;
			at = follow(heap, at, to_block) + to_block;
			if (at == lagging)
				break;
			if ((steps & (steps - 1)) == 0)
				lagging = at;
		}
	}
	return RS_OK;
}

/* Around mremap and munmap, an aligned chunk is known only by the start of its mapping, where the
 * header from before its alignment remains. */
static int hold_mapped(struct rs_heap *heap, uint64_t base)
{
	if (base % RS_PAGE != 0 ||
	    (rs_heap_word(heap, base + CHUNK_SIZE_AT) & CHUNK_FLAGS) != IS_MMAPPED ||
	    !rs_ranges_hold(&heap->claimed, base))
		return RS_OK;
	uint64_t size = rs_min(chunk_size(heap, base), 4 * RS_GIB);
	uint64_t block = rs_blocks_next(&heap->blocks, (struct rs_range){ base, base + size });

	return block != 0 ? rs_heap_hold(heap, block) : RS_OK;
}

/* Inside the library, a block may be known only by its chunk, its end or a mixed link. */
static int hold_busy_blocks(struct glibc *glibc)
{
	struct rs_heap *heap = glibc->heap;

	for (size_t i = 0; i < glibc->busy_words.count; i++) {
		uint64_t word = glibc->busy_words.at[i];
		const struct cache_layout *layout = layout_of(heap, word);

		if (hold_list(glibc, word) < 0 || hold_list(glibc, word + CHUNK_HEADER) < 0 ||
		    hold_mapped(heap, word) < 0)
			return heap->err->code;
		/* The cache of a thread that is ending. */
		for (uint64_t bin = 0; layout && bin < layout->bins; bin++)
			if (hold_list(glibc, rs_heap_word(heap, word + layout->heads_at +
									bin * RS_WORD)) < 0)
				return heap->err->code;
	}
	return RS_OK;
}

int rs_glibc_read_caches(struct glibc *glibc)
{
	bool alone = glibc->heap->subject->image->threads.count == 1;

	rs_ranges_normalise(&glibc->heap->claimed);
	if (read_thread_caches(glibc) < 0)
		return glibc->heap->err->code;
	for (size_t i = 0; i < glibc->arenas.count; i++) {
		const struct arena *arena = &glibc->arenas.at[i];
		bool has_fastbins = arena->top_at - arena->address == ARENA_HEAD_WITH_FASTBINS;

		for (uint64_t bin = 0; has_fastbins && bin < FASTBINS; bin++)
			free_list(glibc, arena->top_at - (FASTBINS - bin) * RS_WORD, CHUNK_HEADER,
				  usable_size_of_bin(bin), "fastbin");
		if (arena->whole && !arena->locked && !(alone && glibc->busy))
			check_bins(glibc, arena);
	}
	return hold_busy_blocks(glibc);
}
