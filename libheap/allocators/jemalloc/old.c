/* Recognises jemalloc 3 and 4, only so that their blocks do not pass as checked. An arena cuts its
 * blocks from chunks, which are aligned to their size and begin with a pointer to it. */
#include "libheap/allocators/jemalloc/jemalloc.h"
#include "libheap/words.h"

#define CHUNK_3 (4 * RS_MIB)
#define ARENA_ALIGNMENT UINT64_C(64)
#define MOST_ARENAS 4096

/* Version 4 goes on with the chunk's address and size. */
static bool is_chunk_4(const struct rs_heap *heap, uint64_t at)
{
	uint64_t size = rs_heap_word(heap, at + 2 * RS_WORD);

	return rs_heap_word(heap, at + RS_WORD) == at && size >= 64 * RS_KIB &&
	       (size & (size - 1)) == 0 && at % size == 0 &&
	       rs_heap_is_mapped(heap, (struct rs_range){ at, at + size });
}

/* Version 3 has two links, to chunks or into the arena, and then three counts of pages. */
static bool is_chunk_3(const struct rs_heap *heap, uint64_t at)
{
	uint64_t arena = rs_heap_word(heap, at);

	for (uint64_t i = 1; i < 3; i++) {
		uint64_t link = rs_heap_word(heap, at + i * RS_WORD);

		if (link % CHUNK_3 > 1 && link - arena >= RS_PAGE)
			return false;
	}
	for (uint64_t i = 3; i < 6; i++)
		if (rs_heap_word(heap, at + i * RS_WORD) >= CHUNK_3 / RS_PAGE)
			return false;
	return at % CHUNK_3 == 0 && rs_heap_is_mapped(heap, (struct rs_range){ at, at + CHUNK_3 });
}

/* An arena lies elsewhere, and begins with its number. */
static bool has_arena(const struct rs_heap *heap, uint64_t at)
{
	uint64_t arena = rs_heap_word(heap, at);

	return arena % ARENA_ALIGNMENT == 0 && arena / HUGE_PAGE != at / HUGE_PAGE &&
	       (uint32_t)rs_heap_word(heap, arena) < MOST_ARENAS &&
	       rs_heap_is_mapped(heap, (struct rs_range){ arena, arena + RS_WORD }) &&
	       !rs_modules_find(heap->subject->modules, arena);
}

/* Only these versions have that option. */
static bool is_linked_in(const struct rs_heap *heap)
{
	const struct rs_modules *modules = heap->subject->modules;

	for (size_t i = 0; i < rs_modules_count(modules); i++)
		if (rs_module_has_text(heap->subject->modules, rs_modules_at(modules, i),
				       "lg_chunk"))
			return true;
	return false;
}

uint64_t rs_jemalloc_find_old_chunk(const struct rs_heap *heap)
{
	struct rs_range rest = { 0, UINT64_C(1) << RS_ADDRESS_BITS };

	for (struct rs_extent run; rs_memory_next(&heap->subject->image->memory, &rest, &run);)
		for (uint64_t at = rs_align_up(run.range.start, HUGE_PAGE);
		     run.content == RS_PRESENT && at < run.range.end; at += HUGE_PAGE)
			if (has_arena(heap, at) && (is_chunk_4(heap, at) || is_chunk_3(heap, at)))
				return is_linked_in(heap) ? at : 0;
	return 0;
}
