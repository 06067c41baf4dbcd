#include "libheap/allocators/glibc/chunks.h"

#include "base/cache.h"
#include "base/team.h"

#define PREFETCH_AHEAD 4096
#define PIECE (512 * RS_KIB)

enum {
	DENSE = PIECE / RS_PAGE / 2, /* chunks in a piece, from which it pays to read all of it */
	MOST_READERS = 4             /* more would only wait for the walk */
};

struct walk {
	const struct rs_heap *heap;
	struct rs_heap *heap_to_fill;
	struct run *run;
	uint64_t chunk;
	int status; /* GOES_ON until the run has ended */

	/* While others read ahead. */
	uint64_t first_piece;
	uint8_t *buffers; /* a piece for each */
};

enum {
	GOES_ON = 1
};

struct piece {
	uint64_t start;
	const uint8_t *bytes; /* or NULL, if each word must be asked for */
};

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
static inline uint64_t held_word(struct piece piece, uint64_t address)
{
	const uint8_t *bytes = piece.bytes + (address - piece.start);
	uint64_t word;

	memcpy(&word, bytes, sizeof word);
#pragma GCC unroll 4
	for (uintptr_t line = 0; line < 4; line++)
		rs_prefetch(
			(const void *)((uintptr_t)bytes + PREFETCH_AHEAD + line * RS_CACHE_LINE));
	return word;
}

static inline uint64_t read_word(const struct rs_heap *heap, struct piece piece, uint64_t address)
{
	return piece.bytes && address - piece.start < PIECE
		       ? held_word(piece, rs_align_down(address, RS_WORD))
		       : rs_heap_word(heap, address);
}

/* A full heap of another arena ends in a fencepost and a header of size 0. */
static inline bool ends_full_heap(const struct run *run, uint64_t chunk, uint64_t head)
{
	return !run->main && chunk == run->limit - CHUNK_HEADER && head == PREV_INUSE;
}

/* Passes the chunks that are small, in use and far from any end, as nearly all are. Gives the first
 * that needs a closer look. */
static uint64_t add_ordinary(struct walk *walk, struct piece piece, uint64_t chunk, size_t *steps)
{
	struct rs_blocks *blocks = &walk->heap_to_fill->blocks;
	struct rs_cell *cells = rs_blocks_all_cells(blocks, piece.start);
	const struct run *run = walk->run;
	const uint64_t flaws = RS_WORD | IS_MMAPPED | (run->main ? NON_MAIN_ARENA : 0);
	const uint64_t first = chunk;
	uint64_t end = rs_min(piece.start + PIECE, run->limit);
	size_t count = 0;

	if (chunk <= run->top)
		end = rs_min(end, run->top);
	if (chunk % CHUNK_HEADER != 0 || chunk + CHUNK_HEADER >= end)
		return chunk;
	for (uint64_t head = held_word(piece, chunk + CHUNK_SIZE_AT);; count++) {
		uint64_t size = head & ~(uint64_t)CHUNK_FLAGS;

		if ((head & flaws) || size < CHUNK_LEAST || size >= end - CHUNK_HEADER - chunk)
			break;
		head = held_word(piece, chunk + size + CHUNK_SIZE_AT);
		if (!(head & PREV_INUSE) ||
		    !rs_cells_add(cells, (struct rs_range){ chunk + CHUNK_HEADER,
							    chunk + size + RS_WORD }))
			break;
		chunk += size;
	}
	blocks->count += count;
	blocks->bytes += chunk - first - count * RS_WORD;
	*steps += count;
	return chunk;
}

/* Goes on from the walk's chunk, if that is in the piece, and counts its steps. */
static int walk_chunks(struct walk *walk, struct piece piece, size_t *steps)
{
	const struct rs_heap *heap = walk->heap;
	struct run *run = walk->run;
	uint64_t chunk = walk->chunk;

	for (uint64_t next; chunk - piece.start < PIECE; chunk = next, ++*steps) {
		if (piece.bytes && walk->heap_to_fill)
			chunk = add_ordinary(walk, piece, chunk, steps);
		uint64_t head = read_word(heap, piece, chunk + CHUNK_SIZE_AT);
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
		head = read_word(heap, piece, next + CHUNK_SIZE_AT);
		if (ends_full_heap(run, next, head)) {
			run->end = run->limit;
			return RS_OK;
		}
		if (size < CHUNK_LEAST || next == run->limit)
			return fail(run, chunk, "a chunk has an impossible size");
		bool in_use = head & PREV_INUSE;

		if (!in_use && read_word(heap, piece, next) != size)
			return fail(run, next, "a chunk disagrees with the one before it");
		run->free_chunks += !in_use;
		if (in_use && walk->heap_to_fill &&
		    rs_heap_add(walk->heap_to_fill, chunk + CHUNK_HEADER, size - RS_WORD) < 0)
			return heap->err->code;
	}
	walk->chunk = chunk;
	return GOES_ON;
}

/* True if the next piece is likely worth reading whole. */
static bool walk_piece(struct walk *walk, struct piece piece)
{
	size_t steps = 0;

	walk->status = walk_chunks(walk, piece, &steps);
	return walk->status == GOES_ON && steps >= DENSE;
}

static void read_piece(void *context, size_t member, size_t index)
{
	const struct walk *walk = context;

	rs_mirror_read(walk->heap->mirror, walk->first_piece + index * PIECE,
		       walk->buffers + member * PIECE, PIECE);
}

static bool take_piece(void *context, size_t member, size_t index)
{
	struct walk *walk = context;

	return walk_piece(walk, (struct piece){ walk->first_piece + index * PIECE,
						walk->buffers + member * PIECE });
}

/* Reading a streamed image takes longer than the walk, so threads take turns: each walks the piece
 * that it has read. */
static void walk_in_relay(struct walk *walk)
{
	size_t readers = rs_min(rs_max(walk->heap->subject->jobs, 1), MOST_READERS);

	walk->first_piece = rs_align_down(walk->chunk, PIECE);
	if (walk->buffers || (walk->buffers = aligned_alloc(RS_PAGE, readers * PIECE)))
		rs_team_relay(readers,
			      &(struct rs_relay){ read_piece, take_piece, walk,
						  (walk->run->limit - walk->first_piece) / PIECE });
}

int rs_glibc_walk_run(const struct rs_heap *heap, struct run *run, struct rs_heap *heap_to_fill)
{
	struct walk walk = { .heap = heap,
			     .heap_to_fill = heap_to_fill,
			     .run = run,
			     .chunk = run->first,
			     .status = GOES_ON };

	run->fault = NULL;
	run->free_chunks = 0;
	while (walk.status == GOES_ON) {
		uint64_t start = rs_align_down(walk.chunk, PIECE);
		struct piece piece = { start, rs_mirror_at(heap->mirror, start) };

		if (walk_piece(&walk, piece) && !piece.bytes)
			walk_in_relay(&walk);
	}
	free(walk.buffers);
	return walk.status;
}
