#include "libheap/allocators/glibc/chunks.h"

#include "base/cache.h"

#define PREFETCH_AHEAD 4096

static int fail(struct run *run, uint64_t chunk, const char *fault)
{
	run->end = chunk;
	run->fault = fault;
	return RS_OK;
}

/* Where sysmalloc could not extend the main arena, it left two chunks of 16 bytes, after a third
 * if the old top was that small. They end at a page's end. */
static int end_at_fenceposts(const struct rs_heap *heap, struct run *run, uint64_t chunk)
{
	run->end = rs_align_up(chunk + CHUNK_HEADER, RS_PAGE);
	if (run->end - chunk > 3 * CHUNK_HEADER || run->end - chunk < 2 * CHUNK_HEADER ||
	    chunk_size(heap, run->end - CHUNK_HEADER) != CHUNK_HEADER)
		return fail(run, chunk, "a chunk has an impossible size");
	return RS_OK;
}

static int end_at_top(struct run *run, uint64_t next)
{
	run->end = next;
	if (run->main && next % RS_PAGE != 0)
		return fail(run, run->top, "the top chunk ends within a page");
	if (!run->main && next != run->limit)
		return fail(run, run->top, "the top chunk does not end its heap");
	return RS_OK;
}

static inline bool is_possible(const struct run *run, uint64_t chunk, uint64_t head)
{
	uint64_t size = head & ~(uint64_t)CHUNK_FLAGS;

	return size % CHUNK_HEADER == 0 && size != 0 && size <= run->limit - chunk &&
	       !(head & IS_MMAPPED) && !(run->main && (head & NON_MAIN_ARENA));
}

/* Each header leads to the next, so the walk is as fast as they reach the cache. */
static inline uint64_t read_head(const struct rs_heap *heap, uint64_t chunk)
{
	const uint8_t *bytes = rs_mirror_at(heap->mirror, chunk + CHUNK_SIZE_AT);
	uint64_t head = 0;

	if (!bytes)
		return rs_heap_word(heap, chunk + CHUNK_SIZE_AT);
	memcpy(&head, bytes, sizeof head);
#pragma GCC unroll 4
	for (uintptr_t line = 0; line < 4; line++)
		rs_prefetch(
			(const void *)((uintptr_t)bytes + PREFETCH_AHEAD + line * RS_CACHE_LINE));
	return head;
}

/* A full heap of another arena ends in a fencepost and a header of size 0. */
static inline bool ends_full_heap(const struct run *run, uint64_t chunk, uint64_t head)
{
	return !run->main && chunk == run->limit - CHUNK_HEADER && head == PREV_INUSE;
}

int rs_glibc_walk_run(const struct rs_heap *heap, struct run *run, struct rs_heap *heap_to_fill)
{
	uint64_t head = read_head(heap, run->first);

	run->fault = NULL;
	run->free_chunks = 0;
	for (uint64_t chunk = run->first, next;; chunk = next) {
		uint64_t size = head & ~(uint64_t)CHUNK_FLAGS;

		next = chunk + size;
		if (!is_possible(run, chunk, head))
			return fail(run, chunk, "a chunk has an impossible size");
		if (chunk == run->top)
			return end_at_top(run, next);
		if (run->main && size == CHUNK_HEADER)
			return end_at_fenceposts(heap, run, chunk);
		if (chunk < run->top && next > run->top)
			return fail(run, chunk, "a chunk overlaps the top chunk");
		head = read_head(heap, next);
		if (ends_full_heap(run, next, head)) {
			run->end = run->limit;
			return RS_OK;
		}
		if (size < CHUNK_LEAST || next == run->limit)
			return fail(run, chunk, "a chunk has an impossible size");
		bool in_use = head & PREV_INUSE;

		if (!in_use && rs_heap_word(heap, next) != size)
			return fail(run, next, "a chunk disagrees with the one before it");
		run->free_chunks += !in_use;
		if (in_use && heap_to_fill &&
		    rs_heap_add(heap_to_fill, chunk + CHUNK_HEADER, size - RS_WORD) < 0)
			return heap->err->code;
	}
}
