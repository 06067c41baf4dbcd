/* jemalloc's state for each thread (tsd_t), which lies somewhere in its TLS. */
#include "libheap/allocators/busy.h"
#include "libheap/allocators/jemalloc/jemalloc.h"
#include "libheap/words.h"

/* A new large block is known only by its record while the arena purges, many frames further in. */
#define DEEPEST_CALL UINT64_C(8192)
#define CACHE_TABLE_SIZE (4094 * RS_WORD)

int rs_jemalloc_find_busy(struct jemalloc *jemalloc)
{
	struct rs_heap *heap = jemalloc->heap;
	RS_AUTO_FREE struct rs_addresses words = { 0 };
	RS_AUTO_FREE struct rs_addresses threads = { 0 };
	int busy =
		rs_heap_list_busy_threads(heap, jemalloc->module, DEEPEST_CALL, &words, &threads);
	bool room = true;

	for (size_t i = 0; room && i < threads.count; i++)
		room = add_address(&jemalloc->busy_threads, threads.at[i]);
	for (size_t i = 0; room && i < words.count; i++)
		if (words.at[i] >> RS_ADDRESS_BITS == 0 && words.at[i] >= RS_PAGE)
			room = add_address(&jemalloc->at_hand, words.at[i]);
	rs_ranges_normalise(&jemalloc->at_hand);
	rs_ranges_normalise(&jemalloc->busy_threads);
	if (busy < 0)
		return busy;
	return room ? RS_OK : rs_fail_memory(heap->err);
}

static int search_tls(struct jemalloc *jemalloc, struct rs_range tls, enum owner owner)
{
	struct rs_heap *heap = jemalloc->heap;
	/* Before 5.3, a block of jemalloc's own follows the thread's arena. */
	bool loses_table = owner == GONE && jemalloc->layout->release == RELEASE_5_2;
	int status = RS_OK;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, tls);
	     status == RS_OK && rs_word_walk_next(&walk);) {
		struct rs_range word = { walk.address, walk.address + RS_WORD };
		uint64_t next = rs_heap_word(heap, word.end);

		/* A thread remembers leaves by such addresses, which may well be in a block. */
		if (rs_jemalloc_begins_leaf(jemalloc, walk.word, next))
			status = rs_heap_claim_metadata(heap, word);
		else if (loses_table && is_arena_at(jemalloc, walk.address))
			status = rs_heap_hold(heap, next);
		else
			status = rs_jemalloc_read_cache(jemalloc, walk.address, owner);
	}
	return status;
}

static int read_thread(struct jemalloc *jemalloc, const struct rs_tcb *of)
{
	const struct rs_memory *memory = &jemalloc->heap->subject->image->memory;
	struct rs_tls_vector vector = rs_tcb_tls_vector(memory, of->address);
	enum owner owner = GONE;

	if (of->thread)
		owner = rs_ranges_hold(&jemalloc->busy_threads, of->address) ? BUSY : IDLE;
	int status = search_tls(jemalloc, of->static_tls, owner);

	/* A copy that dlopen has loaded may have dynamic TLS. */
	for (uint64_t entry = 1; status == RS_OK && entry <= vector.count; entry++) {
		uint64_t start = rs_tls_vector_allocation(memory, vector, entry);
		struct rs_range tls = { start, start + jemalloc->module->tls_size };

		if (start != 0)
			status = search_tls(jemalloc, tls, owner);
	}
	return status;
}

/* Those of "tcache.create" are in a table in a base, to which one of the variables points. */
static int read_explicit_caches(struct jemalloc *jemalloc)
{
	uint64_t searched = 0;

	for (size_t i = 0; i < jemalloc->named.count; i++) {
		uint64_t table = jemalloc->named.at[i].start;
		struct rs_range rest = { rs_max(table, searched), table + CACHE_TABLE_SIZE };

		for (struct rs_word_walk walk = rs_word_walk_over(jemalloc->heap, rest);
		     rs_word_walk_next(&walk);)
			if (walk.word != 0 &&
			    rs_jemalloc_read_cache(jemalloc, walk.word, ANYONE) < 0)
				return jemalloc->heap->err->code;
		searched = rest.end;
	}
	return RS_OK;
}

int rs_jemalloc_read_caches(struct jemalloc *jemalloc)
{
	uint64_t sizes[RS_COUNT(jemalloc->damaged)];
	size_t count = 0;

	for (size_t i = 0; i < jemalloc->tcbs->count; i++)
		if (read_thread(jemalloc, &jemalloc->tcbs->at[i]) < 0)
			return jemalloc->heap->err->code;
	if (read_explicit_caches(jemalloc) < 0)
		return jemalloc->heap->err->code;
	/* Any block of its size may be what a damaged bin has lost. */
	for (unsigned i = 0; i < jemalloc->layout->classes; i++)
		if (jemalloc->damaged[i])
			sizes[count++] = size_of_class(jemalloc->layout, i);
	return rs_heap_hold_sizes(jemalloc->heap, sizes, count);
}
