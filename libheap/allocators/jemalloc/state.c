/* Finds jemalloc's metadata by its structure. */
#include "libheap/allocators/jemalloc/jemalloc.h"
#include "libheap/words.h"

/* A base begins with its size, a link, and the record of the part that is still unused. */
#define BASE_RECORD_AT UINT64_C(16)
#define BASE_LINK_AT UINT64_C(8)
/* In the first of an arena's bases, its number and its hooks follow. */
#define BASE_ARENA_AT UINT64_C(192)
#define BASE_HOOKS_AT UINT64_C(200)
#define SMALLEST_LEAF (512 * RS_KIB) /* with pages of 64 KiB, or addresses of 57 bits */
#define NO_ARENA UINT64_C(0xfff)
#define BASE_FLAGS_5_2 UINT64_C(0xe000) /* committed, dumpable, zeroed */
#define BASE_FLAGS_5_3 UINT64_C(0xa000) /* committed, zeroed */

/* Redis builds its own copy with a quantum of 8. */
static const struct layout layouts[] = {
	{ RELEASE_5_3, 17, 20, 16, 232, 36 },
	{ RELEASE_5_3, 17, 20, 8, 235, 39 },
	{ RELEASE_5_2, 16, 18, 16, 232, 36 },
	{ RELEASE_5_2, 16, 18, 8, 235, 39 },
};

/* A base's record has the class "none", whose place and value tell the layouts apart. */
static const struct layout *layout_of(uint64_t bits)
{
	for (const struct layout *layout = layouts; layout < layouts + RS_COUNT(layouts); layout++)
		if (bits % (UINT64_C(256) << layout->class_shift) ==
		    ((uint64_t)layout->classes << layout->class_shift | NO_ARENA |
		     (layout->release == RELEASE_5_3 ? BASE_FLAGS_5_3 : BASE_FLAGS_5_2)))
			return layout;
	return NULL;
}

static bool is_base(const struct rs_heap *heap, struct rs_range range)
{
	uint64_t record = range.start + BASE_RECORD_AT;
	uint64_t unused = rs_heap_word(heap, record + EXTENT_ADDRESS_AT);

	/* The unused part's address and size are not changed at once, so their sum may be off. */
	return range.end % HUGE_PAGE == 0 && record < unused && unused <= range.end &&
	       (rs_heap_word(heap, record) & NO_ARENA) == NO_ARENA &&
	       rs_heap_word(heap, range.start + BASE_LINK_AT) % HUGE_PAGE == 0 &&
	       rs_heap_word(heap, record + EXTENT_SIZE_AT) < rs_range_size(range) &&
	       rs_heap_is_mapped(heap, range);
}

/* Bases are aligned to huge pages, so one look at each of those finds them all. */
int rs_jemalloc_find_bases(struct rs_heap *heap, struct bases *bases)
{
	struct rs_range rest = { 0, UINT64_C(1) << RS_ADDRESS_BITS };

	for (struct rs_extent run; rs_memory_next(&heap->subject->image->memory, &rest, &run);) {
		uint64_t at = rs_align_up(run.range.start, HUGE_PAGE);

		while (run.content == RS_PRESENT && at < run.range.end) {
			struct base base = { .range = { at, at + rs_heap_word(heap, at) } };

			if (!is_base(heap, base.range)) {
				at += HUGE_PAGE;
				continue;
			}
			base.layout = layout_of(rs_heap_word(heap, at + BASE_RECORD_AT));
			if (!rs_array_push(bases, base))
				return rs_fail_memory(heap->err);
			at = base.range.end;
		}
		rest.start = rs_min(rs_max(rest.start, at), rest.end);
	}
	return RS_OK;
}

const struct base *rs_jemalloc_base(const struct bases *bases, uint64_t address)
{
	size_t i = rs_array_search(bases, address);

	return i < bases->count && bases->at[i].range.start <= address ? &bases->at[i] : NULL;
}

static uint64_t older_base(const struct rs_heap *heap, const struct base *base)
{
	return rs_heap_word(heap, base->range.start + BASE_LINK_AT);
}

bool rs_jemalloc_begins_copy(const struct rs_heap *heap, const struct bases *bases,
			     const struct base *base)
{
	uint64_t start = base->range.start;

	if (older_base(heap, base) != 0 || (uint32_t)rs_heap_word(heap, start + BASE_ARENA_AT) != 0)
		return false;
	/* A leaf of 2 MiB does not fit in the first base. */
	for (size_t i = 0; i < bases->count; i++)
		if (older_base(heap, &bases->at[i]) == start)
			return true;
	return rs_heap_word(heap, start + BASE_RECORD_AT + EXTENT_ADDRESS_AT) - start >
	       SMALLEST_LEAF;
}

int rs_jemalloc_hold_hooks(struct rs_heap *heap, const struct base *base)
{
	return older_base(heap, base) == 0
		       ? rs_heap_hold(heap, rs_heap_word(heap, base->range.start + BASE_HOOKS_AT))
		       : RS_OK;
}

int rs_jemalloc_find_named(struct jemalloc *jemalloc)
{
	for (struct rs_word_walk walk = rs_word_walk_over(jemalloc->heap, jemalloc->module->data);
	     rs_word_walk_next(&walk);)
		if (walk.word != 0 && !rs_range_holds(jemalloc->root, walk.address) &&
		    rs_jemalloc_base(jemalloc->bases, walk.word) &&
		    !add_address(&jemalloc->named, walk.word))
			return rs_fail_memory(jemalloc->heap->err);
	rs_ranges_normalise(&jemalloc->named);
	return RS_OK;
}
