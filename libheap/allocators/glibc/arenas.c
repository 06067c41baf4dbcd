/* Finds the runs of chunks that make up each arena. */
#include <inttypes.h>

#include "libheap/allocators/glibc/mend.h"
#include "libheap/words.h"
#include "libscan/endings.h"

enum {
	NONCONTIGUOUS = 2, /* among an arena's flags */
	MOST_HEAPS = 1 << 20
};

/* struct heap_info */
#define HEAP_PREVIOUS_AT UINT64_C(8)
#define HEAP_SIZE_AT UINT64_C(16)
#define HEAP_ACCESSIBLE_AT UINT64_C(24)

static bool in_flux(const struct glibc *glibc, const struct arena *arena)
{
	/* A process takes no lock until it has a second thread. */
	return glibc->busy && (arena->locked || glibc->alone);
}

static void fault(struct glibc *glibc, struct arena *arena, uint64_t address, const char *what)
{
	arena->whole = false;
	rs_heap_fault(glibc->heap, address, in_flux(glibc, arena),
		      "%s (its header holds 0x%" PRIx64 ")", what,
		      rs_heap_word(glibc->heap, address));
}

static int add_run(struct glibc *glibc, struct arena *arena, struct run *run)
{
	struct rs_heap *heap = glibc->heap;

	if (rs_glibc_walk_run(heap, run, heap) < 0)
		return heap->err->code;
	if (run->fault && in_flux(glibc, arena) && rs_is_exiting(heap->subject->image) &&
	    rs_glibc_mend_run(glibc, run) < 0)
		return heap->err->code;
	if (!run->fault) {
		arena->free_chunks += run->free_chunks;
		return rs_heap_claim(heap, (struct rs_range){ run->first, run->end });
	}
	fault(glibc, arena, run->end + CHUNK_SIZE_AT, run->fault);
	/* A chunk that is being split can lead the walk astray through stale headers. */
	if (in_flux(glibc, arena)) {
		rs_heap_forget(heap, (struct rs_range){ run->first, run->end });
		return RS_OK;
	}
	return rs_heap_claim(heap, (struct rs_range){ run->first, run->end });
}

/* Heaps are aligned to their greatest size: 64 MiB, or from 2.35 to 2.42 four huge pages. */
static uint64_t heap_of(const struct rs_heap *heap, const struct arena *arena, uint64_t chunk)
{
	static const uint64_t alignments[] = { 8 * RS_MIB, 64 * RS_MIB, 4 * RS_GIB };

	for (size_t i = 0; i < RS_COUNT(alignments); i++) {
		uint64_t info = rs_align_down(chunk, alignments[i]);

		if (rs_heap_word(heap, info) == arena->address &&
		    rs_heap_word(heap, info + HEAP_SIZE_AT) > chunk - info &&
		    rs_heap_word(heap, info + HEAP_SIZE_AT) % RS_PAGE == 0)
			return info;
	}
	return 0;
}

static int walk_other_arena(struct glibc *glibc, struct arena *arena)
{
	struct rs_heap *heap = glibc->heap;
	uint64_t top = rs_heap_word(heap, arena->top_at);
	uint64_t info_size = arena->address % RS_PAGE; /* the arena follows its first heap's */
	uint64_t info = heap_of(heap, arena, top);
	uint64_t link = arena->top_at;
	uint64_t expected = rs_heap_word(heap, arena->top_at + ARENA_SYSTEM_MEMORY_AT);

	for (uint64_t seen = 0, count = 0; count < MOST_HEAPS && seen <= expected; count++) {
		uint64_t size = rs_heap_word(heap, info + HEAP_SIZE_AT);
		struct rs_range all = {
			info, info + rs_max(size, rs_heap_word(heap, info + HEAP_ACCESSIBLE_AT))
		};
		bool first = info + info_size == arena->address;
		struct run run = { .first = first ? rs_align_up(arena->top_at + ARENA_END_AT,
								CHUNK_HEADER)
						  : info + info_size,
				   .limit = info + size,
				   .top = rs_range_holds(all, top) ? top : 0 };

		if (rs_heap_word(heap, info) != arena->address || run.first >= run.limit ||
		    !rs_heap_is_mapped(heap, all))
			break;
		if (add_run(glibc, arena, &run) < 0 ||
		    rs_heap_claim_metadata(heap, (struct rs_range){ info, run.first }) < 0 ||
		    rs_heap_claim(heap, (struct rs_range){ run.limit, all.end }) < 0)
			return heap->err->code;
		if (first)
			return RS_OK;
		seen += size;
		link = info + HEAP_PREVIOUS_AT;
		info = rs_heap_word(heap, link);
	}
	fault(glibc, arena, link, "a link leads to no heap of its arena");
	return RS_OK;
}

/* The anonymous mappings that adjoin one another from `address` on end here. */
static uint64_t end_of_memory(const struct rs_heap *heap, uint64_t address)
{
	const struct rs_mappings *mappings = &heap->subject->image->mappings;

	for (size_t i = rs_array_search(mappings, address);
	     i < mappings->count && mappings->at[i].range.start <= address &&
	     rs_mapping_is_anonymous(&mappings->at[i]);
	     i++)
		address = mappings->at[i].range.end;
	return address;
}

/* A run begins in fresh memory, with a chunk that has none before it. */
static bool begins_run(const struct rs_heap *heap, struct run *run, uint64_t chunk)
{
	if ((rs_heap_word(heap, chunk + CHUNK_SIZE_AT) & 15) != PREV_INUSE ||
	    rs_heap_word(heap, chunk) != 0)
		return false;
	run->first = chunk;
	run->limit = end_of_memory(heap, chunk);
	return rs_glibc_walk_run(heap, run, NULL) == RS_OK && !run->fault;
}

/* Adds the runs that begin in `range` at multiples of `step`. Gives 1 if one has the top. */
static int search_runs(struct glibc *glibc, struct run *run, struct rs_range range, uint64_t step)
{
	const struct rs_memory *memory = &glibc->heap->subject->image->memory;
	uint64_t at = range.start;
	int has_top = 0;

	for (struct rs_extent extent; rs_memory_next(memory, &range, &extent);) {
		for (at = rs_align_up(rs_max(at, extent.range.start), step);
		     extent.content == RS_PRESENT && at < extent.range.end;) {
			if (rs_ranges_hold(&glibc->heap->claimed, at) ||
			    !begins_run(glibc->heap, run, at)) {
				at += step;
				continue;
			}
			if (add_run(glibc, &glibc->arenas.at[0], run) < 0)
				return glibc->heap->err->code;
			rs_ranges_normalise(&glibc->heap->claimed);
			has_top |= run->first <= run->top && run->top < run->end;
			at = rs_align_up(run->end, step);
		}
	}
	return has_top;
}

/* The main arena breaks up where others moved the break too, and goes on in mappings of its own
 * once the break cannot move. Nothing lists those runs. */
static int search_main_arena(struct glibc *glibc, struct run *run, bool contiguous)
{
	struct rs_heap *heap = glibc->heap;
	const struct rs_mappings *mappings = &heap->subject->image->mappings;
	const struct rs_mapping *first = rs_mappings_find(mappings, run->first);
	bool in_break = contiguous || (first && strcmp(first->name, "[heap]") == 0);
	struct rs_range rest = { run->end, in_break ? run->limit : 0 };

	rs_ranges_normalise(&heap->claimed);
	int has_top = search_runs(glibc, run, rest, CHUNK_HEADER);

	for (size_t i = 0; !contiguous && has_top >= 0 && i < mappings->count; i++) {
		int found = rs_mapping_is_anonymous(&mappings->at[i])
				    ? search_runs(glibc, run, mappings->at[i].range, RS_PAGE)
				    : 0;

		has_top = found < 0 ? found : has_top | found;
	}
	return has_top;
}

static int walk_main_arena(struct glibc *glibc, struct arena *arena)
{
	struct rs_heap *heap = glibc->heap;
	uint64_t top = rs_heap_word(heap, arena->top_at);
	uint64_t size = rs_heap_word(heap, arena->top_at + ARENA_SYSTEM_MEMORY_AT);
	bool contiguous = !(rs_heap_word(heap, arena->address) >> 32 & NONCONTIGUOUS);
	uint64_t base =
		glibc->first_break ? glibc->first_break : top + chunk_size(heap, top) - size;
	struct run run = { .first = rs_align_up(base, CHUNK_HEADER), .top = top, .main = true };

	if (top == arena->top_at) /* it has never needed memory */
		return RS_OK;
	run.limit = end_of_memory(heap, run.first);
	if (add_run(glibc, arena, &run) < 0)
		return heap->err->code;
	bool has_top = run.first <= top && top < run.end;

	if (run.fault || (has_top && contiguous))
		return RS_OK;
	int found = search_main_arena(glibc, &run, contiguous);

	if (found == 0 && !has_top)
		fault(glibc, arena, top + CHUNK_SIZE_AT, "no run of chunks leads to the top chunk");
	return found < 0 ? found : RS_OK;
}

int rs_glibc_walk_arenas(struct glibc *glibc)
{
	int status = RS_OK;

	/* The main one last, so that a search for its runs can pass over the others. */
	for (size_t i = glibc->arenas.count; status == RS_OK && i-- > 0;) {
		struct arena *arena = &glibc->arenas.at[i];

		arena->whole = true;
		status = i == 0 ? walk_main_arena(glibc, arena) : walk_other_arena(glibc, arena);
	}
	return status;
}

/* The end of the last block that starts in `range`; or its start, if none does. */
static uint64_t end_of_blocks(const struct rs_heap *heap, struct rs_range range)
{
	uint64_t end = range.start;

	for (uint64_t page = rs_align_up(range.end, RS_PAGE); end == range.start && page > end;) {
		struct rs_range rest = { page - RS_PAGE, page };

		page = rest.start;
		for (uint64_t block; (block = rs_blocks_next(&heap->blocks, rest)) != 0;)
			end = rest.start = rs_blocks_range(&heap->blocks, block).end;
	}
	return end;
}

int rs_glibc_add_tops(struct glibc *glibc)
{
	struct rs_heap *heap = glibc->heap;
	int status = RS_OK;

	for (size_t i = 1; status == RS_OK && i < glibc->arenas.count; i++) {
		const struct arena *arena = &glibc->arenas.at[i];
		uint64_t top = rs_heap_word(heap, arena->top_at);
		struct rs_range used = { heap_of(heap, arena, top), top };

		if (!arena->whole || used.start == 0)
			continue;
		struct rs_range rest = { rs_align_up(end_of_blocks(heap, used) + 1, RS_PAGE),
					 used.start +
						 rs_heap_word(heap, used.start + HEAP_SIZE_AT) };

		status = rs_heap_add_tract(heap, rest, RS_PAGE, &rs_glibc_shrink);
	}
	return status;
}
