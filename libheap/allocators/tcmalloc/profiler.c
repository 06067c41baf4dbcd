/* The heap profiler and the heap checker keep the address of every block. Their tables lie in
 * mappings of a small allocator of their own (LowLevelAlloc), in which one piece follows another.
 */
#include "libheap/allocators/busy.h"
#include "libheap/allocators/tcmalloc/tcmalloc.h"
#include "libheap/words.h"

/* A piece begins with its size, a number that is mixed with its address, and its arena. */
#define PIECE_MAGIC_AT UINT64_C(8)
#define PIECE_ARENA_AT UINT64_C(16)
#define PIECE_HEADER UINT64_C(32)
#define IN_USE UINT64_C(0x4c833e95) /* a free piece has its complement */

#define ARENA_SIZE UINT64_C(336)

enum {
	MOST_ARENAS = 16
};

struct search {
	struct tcmalloc *tcmalloc;
	struct {
		uint64_t address;
		bool own;
	} arenas[MOST_ARENAS];
	size_t arena_count;
	bool found;
};

static bool is_piece(const struct rs_heap *heap, uint64_t at)
{
	uint64_t magic = rs_heap_word(heap, at + PIECE_MAGIC_AT) ^ at;
	uint64_t size = rs_heap_word(heap, at);

	return (magic == IN_USE || magic == ~IN_USE) && size != 0 && size % PIECE_HEADER == 0 &&
	       rs_heap_is_mapped(heap, (struct rs_range){ at, at + size });
}

/* Abseil has such pieces too, and so has the emergency malloc, whose blocks are the program's. Only
 * the profilers' arenas point to this source of pages. */
static bool takes_default_pages(const struct tcmalloc *tcmalloc, uint64_t arena)
{
	const struct rs_heap *heap = tcmalloc->heap;

	for (uint64_t at = arena; at < arena + ARENA_SIZE; at += RS_WORD) {
		uint64_t object = rs_heap_word(heap, at);

		if (rs_range_holds(tcmalloc->module->data, object) &&
		    rs_tcmalloc_is_table_of(tcmalloc, rs_heap_word(heap, object),
					    "21DefaultPagesAllocator"))
			return true;
	}
	return false;
}

static bool is_profilers(struct search *search, uint64_t piece)
{
	uint64_t arena = rs_heap_word(search->tcmalloc->heap, piece + PIECE_ARENA_AT);
	size_t i = 0;

	while (i < search->arena_count && search->arenas[i].address != arena)
		i++;
	if (i == MOST_ARENAS)
		return false;
	if (i == search->arena_count) {
		search->arenas[i].address = arena;
		search->arenas[i].own = takes_default_pages(search->tcmalloc, arena);
		search->arena_count++;
	}
	return search->arenas[i].own;
}

/* A mapping begins with a piece, unless that has merged with the last of the one before. */
static int claim_pieces(struct search *search, struct rs_range rest)
{
	struct rs_heap *heap = search->tcmalloc->heap;

	for (struct rs_extent run; rs_memory_next(&heap->subject->image->memory, &rest, &run);) {
		uint64_t at = rs_align_up(run.range.start, RS_PAGE);

		while (run.content == RS_PRESENT && at < run.range.end) {
			struct rs_range pieces = { at, at };

			while (is_piece(heap, pieces.end) && is_profilers(search, pieces.end))
				pieces.end += rs_heap_word(heap, pieces.end);
			if (pieces.end != at && rs_heap_claim_metadata(heap, pieces) < 0)
				return heap->err->code;
			search->found |= pieces.end != at;
			at = rs_max(at + RS_PAGE, rs_align_up(pieces.end, RS_PAGE));
		}
		rest.start = rs_min(rs_max(rest.start, at), rest.end);
	}
	return RS_OK;
}

/* The checker also keeps where the highest block ends, which is often inside it. Nothing else in
 * the library points into the middle of a block. */
static int claim_highest_end(const struct tcmalloc *tcmalloc)
{
	struct rs_heap *heap = tcmalloc->heap;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, tcmalloc->module->data);
	     rs_word_walk_next(&walk);)
		if (span_of_page(tcmalloc, walk.word >> tcmalloc->page_shift) != 0 &&
		    rs_blocks_size(&heap->blocks, walk.word) == 0 &&
		    rs_heap_claim_metadata(
			    heap, (struct rs_range){ walk.address, walk.address + RS_WORD }) < 0)
			return heap->err->code;
	return RS_OK;
}

int rs_tcmalloc_claim_profiler(struct tcmalloc *tcmalloc)
{
	struct rs_heap *heap = tcmalloc->heap;
	struct search search = { .tcmalloc = tcmalloc };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges others = { 0 };

	rs_ranges_normalise(&heap->claimed);
	if (!rs_ranges_add_outside(&others, (struct rs_range){ 0, UINT64_C(1) << RS_ADDRESS_BITS },
				   &heap->claimed))
		return rs_fail_memory(heap->err);
	for (size_t i = 0; i < others.count; i++)
		if (claim_pieces(&search, others.at[i]) < 0)
			return heap->err->code;
	return search.found && rs_heap_is_allocator_alone(heap, tcmalloc->module)
		       ? claim_highest_end(tcmalloc)
		       : RS_OK;
}
