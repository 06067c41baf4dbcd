#include "libheap/glibc/chunks.h"

#define PREFETCH_AHEAD 1024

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

int rs_glibc_walk_run(const struct rs_heap *heap, struct run *run, struct rs_heap *heap_to_fill)
{
	uint64_t chunk = run->first;
	uint64_t head = rs_heap_word(heap, chunk + CHUNK_SIZE_AT);

	run->fault = NULL;
	run->free_chunks = 0;
	for (;;) {
		uint64_t size = head & ~(uint64_t)CHUNK_FLAGS;
		uint64_t next = chunk + size;

		if (size % CHUNK_HEADER != 0 || size == 0 || size > run->limit - chunk ||
		    (head & IS_MMAPPED) || (run->main && (head & NON_MAIN_ARENA)))
			return fail(run, chunk, "a chunk has an impossible size");
		if (chunk == run->top) {
			run->end = next;
			return run->main ? (next % RS_PAGE == 0
						    ? RS_OK
						    : fail(run, chunk,
							   "the top chunk ends within a page"))
			       : next == run->limit
				       ? RS_OK
				       : fail(run, chunk, "the top chunk does not end its heap");
		}
		if (run->main && size == CHUNK_HEADER)
			return end_at_fenceposts(heap, run, chunk);
		if (chunk < run->top && next > run->top)
			return fail(run, chunk, "a chunk overlaps the top chunk");
		const uint8_t *ahead = rs_mirror_at(heap->mirror, next + CHUNK_SIZE_AT);

		head = 0;
		if (ahead) {
			memcpy(&head, ahead, sizeof head);
			__builtin_prefetch((const void *)((uintptr_t)ahead + PREFETCH_AHEAD));
		}
		/* A full heap of another arena ends in a fencepost and a header of size 0. */
		if (!run->main && next == run->limit - CHUNK_HEADER && head == PREV_INUSE) {
			run->end = run->limit;
			return RS_OK;
		}
		if (size < CHUNK_LEAST || next == run->limit)
			return fail(run, chunk, "a chunk has an impossible size");
		if (head & PREV_INUSE) {
			if (heap_to_fill &&
			    rs_heap_add(heap_to_fill, chunk + CHUNK_HEADER, size - RS_WORD) < 0)
				return heap->err->code;
		} else if (rs_heap_word(heap, next) == size) {
			run->free_chunks++;
		} else {
			return fail(run, next, "a chunk disagrees with the one before it");
		}
		chunk = next;
	}
}
