/* The lists of free chunks. Those in a thread cache or a fastbin look in use from outside. */
#include <inttypes.h>

#include "libheap/allocators/glibc/glibc.h"
#include "libheap/words.h"
#include "libscan/tcb.h"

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

/* A thread's cache or a fastbin of one size. */
struct list {
	uint64_t head_at;
	uint64_t to_block; /* its links point this far before their blocks */
	uint64_t size;     /* of the blocks; 0 if they may have any */
};

struct lists {
	RS_ARRAY_OF(struct list);
};

/* From 2.32, a link is mixed with its own address. */
static uint64_t follow(const struct rs_heap *heap, uint64_t block, bool mixed)
{
	return rs_heap_word(heap, block) ^ (mixed ? block >> 12 : 0);
}

static bool fits(const struct rs_heap *heap, const struct list *list, uint64_t entry)
{
	uint64_t found = rs_blocks_size(&heap->blocks, entry + list->to_block);

	return found != 0 && (list->size == 0 || found == list->size);
}

/* Brent's test for a walk that has come round. */
struct lap {
	uint64_t mark;
	uint64_t steps;
};

static bool is_lapped(struct lap *lap, uint64_t at)
{
	if (at == lap->mark)
		return true;
	lap->steps++;
	if ((lap->steps & (lap->steps - 1)) == 0)
		lap->mark = at;
	return false;
}

/* No single link tells its encoding: at a low address, a mixed one can lead to a chunk too. But
 * only a mixed list ends in a chunk that holds its own address, shifted. */
static bool ends_as_mixed(const struct rs_heap *heap, const struct list *list)
{
	struct lap lap = { 0 };

	for (uint64_t entry = rs_heap_word(heap, list->head_at);
	     fits(heap, list, entry) && !is_lapped(&lap, entry);)
		if ((entry = follow(heap, entry + list->to_block, true)) == 0)
			return true;
	return false;
}

static int free_list(struct glibc *glibc, const struct list *list, bool mixed)
{
	struct rs_heap *heap = glibc->heap;
	uint64_t link = list->head_at;

	for (uint64_t entry = rs_heap_word(heap, link); entry != 0;
	     entry = follow(heap, link, mixed)) {
		if (!fits(heap, list, entry)) {
			/* A chunk may be in a run that could not be walked, which has its own note.
			 */
			if (rs_ranges_hold(&heap->claimed, entry) || !heap->notes.incomplete)
				rs_heap_fault(heap, link, glibc->busy,
					      "a link in a %s leads to 0x%" PRIx64
					      ", which is no such chunk or was freed twice",
					      list->to_block ? "fastbin" : "thread's cache", entry);
			return RS_OK;
		}
		link = entry + list->to_block;
		uint64_t end = link + rs_heap_cached(heap, link);
		struct rs_range pages = { rs_align_down(link - CHUNK_HEADER, RS_PAGE),
					  rs_align_up(end + FREE_CHUNK_MARGIN, RS_PAGE) };

		if (!list->to_block &&
		    rs_heap_add_tract(heap, pages, RS_PAGE, &rs_glibc_uncache) < 0)
			return heap->err->code;
	}
	return RS_OK;
}

/* A trim joins the chunks of fastbins with their neighbours and the top, but not those of caches.
 */
static int free_lists(struct glibc *glibc, const struct lists *lists)
{
	int status = RS_OK;
	bool mixed = false;

	for (size_t i = 0; !mixed && i < lists->count; i++)
		mixed = ends_as_mixed(glibc->heap, &lists->at[i]);
	for (size_t i = 0; status == RS_OK && i < lists->count; i++)
		if (lists->at[i].to_block)
			status = free_list(glibc, &lists->at[i], mixed);
	if (status == RS_OK)
		status = rs_glibc_add_tops(glibc);
	for (size_t i = 0; status == RS_OK && i < lists->count; i++)
		if (!lists->at[i].to_block)
			status = free_list(glibc, &lists->at[i], mixed);
	return status;
}

static uint64_t usable_size_of_bin(uint64_t bin)
{
	return bin < SMALL_CACHE_BINS ? CHUNK_LEAST + bin * CHUNK_HEADER - RS_WORD : 0;
}

static int add_lists(struct glibc *glibc, struct lists *lists, uint64_t heads_at, uint64_t bins,
		     uint64_t to_block)
{
	for (uint64_t bin = 0; bin < bins; bin++) {
		struct list list = { heads_at + bin * RS_WORD, to_block, usable_size_of_bin(bin) };

		if (rs_heap_word(glibc->heap, list.head_at) != 0 && !rs_array_push(lists, list))
			return rs_fail_memory(glibc->heap->err);
	}
	return RS_OK;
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

static int add_cache(struct glibc *glibc, struct lists *lists, uint64_t cache,
		     const struct cache_layout *layout)
{
	uint64_t size = rs_blocks_remove(&glibc->heap->blocks, cache);

	if (!rs_ranges_add(&glibc->heap->metadata, (struct rs_range){ cache, cache + size }))
		return rs_fail_memory(glibc->heap->err);
	return add_lists(glibc, lists, cache + layout->heads_at, layout->bins, 0);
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
static int find_cache_of(struct glibc *glibc, struct lists *lists, struct rs_range tls)
{
	for (struct rs_word_walk walk = rs_word_walk_over(glibc->heap, tls);
	     rs_word_walk_next(&walk);) {
		const struct cache_layout *own = layout_of(glibc->heap, walk.word);

		if (counts_places(glibc->heap, walk.word, own))
			return add_cache(glibc, lists, walk.word, own);
		for (uint64_t step = 1; step <= 2 * NEIGHBOURS && is_arena(glibc, walk.word);
		     step++) {
			uint64_t away = (step + 1) / 2 * RS_WORD;
			uint64_t cache = rs_heap_word(glibc->heap, step % 2 ? walk.address - away
									    : walk.address + away);
			const struct cache_layout *layout = layout_of(glibc->heap, cache);

			if (layout)
				return add_cache(glibc, lists, cache, layout);
		}
	}
	return RS_OK;
}

static int find_lists(struct glibc *glibc, struct lists *lists)
{
	struct rs_tcbs tcbs = { 0 };
	struct rs_heap *heap = glibc->heap;
	int status = rs_tcbs_list(heap->subject, &tcbs, heap->err);

	/* Also of ended threads: neither a fork nor the main thread's pthread_exit empties them. */
	for (size_t i = 0; status == RS_OK && i < tcbs.count; i++)
		status = find_cache_of(glibc, lists, tcbs.at[i].static_tls);
	rs_array_free(&tcbs);
	for (size_t i = 0; status == RS_OK && i < glibc->arenas.count; i++) {
		const struct arena *arena = &glibc->arenas.at[i];

		if (arena->top_at - arena->address == ARENA_HEAD_WITH_FASTBINS)
			status = add_lists(glibc, lists, arena->top_at - FASTBINS * RS_WORD,
					   FASTBINS, CHUNK_HEADER);
	}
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

static int hold_chain(struct rs_heap *heap, uint64_t block, uint64_t to_block, bool mixed)
{
	uint64_t size = rs_blocks_size(&heap->blocks, block);
	struct lap lap = { 0 };

	for (; size != 0 && rs_blocks_size(&heap->blocks, block) == size && !is_lapped(&lap, block);
	     block = follow(heap, block, mixed) + to_block)
		if (rs_heap_hold(heap, block) < 0)
			return heap->err->code;
	return RS_OK;
}

/* A list that a thread has detached, to merge or return its chunks, is known only by its head, and
 * may be the only one that shows the encoding. The marker follows plain links to blocks itself. */
static int hold_list(struct glibc *glibc, uint64_t block)
{
	struct rs_heap *heap = glibc->heap;

	return hold_chain(heap, block, 0, true) < 0 ||
			       hold_chain(heap, block, CHUNK_HEADER, true) < 0 ||
			       hold_chain(heap, block, CHUNK_HEADER, false) < 0
		       ? heap->err->code
		       : RS_OK;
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
	struct lists lists = { 0 };

	rs_ranges_normalise(&glibc->heap->claimed);
	int status = find_lists(glibc, &lists);

	if (status == RS_OK)
		status = free_lists(glibc, &lists);
	rs_array_free(&lists);
	if (status < 0)
		return status;
	for (size_t i = 0; i < glibc->arenas.count; i++) {
		const struct arena *arena = &glibc->arenas.at[i];

		if (arena->whole && !arena->locked && !(glibc->alone && glibc->busy))
			check_bins(glibc, arena);
	}
	return hold_busy_blocks(glibc);
}
