/* Objects lie one after another, and each tells its size. A block begins where references point,
 * and so ends with the header of the next object, which holds no address. */
#include <inttypes.h>

#include "libheap/runtimes/dotnet/classes.h"
#include "libheap/runtimes/runtime.h"

enum {
	FILLER_SIZE = 3 * RS_WORD, /* and its length, in bytes */
	RECENT_TYPES = 256,
};

struct walker {
	struct rs_dn *dn;
	uint64_t filler;
	struct recent {
		uint64_t word;
		const struct rs_dn_class *class;
	} recent[RECENT_TYPES];
};

/* 0 if no object can begin there. */
static uint64_t size_at(struct walker *walker, uint64_t at, uint64_t word)
{
	struct rs_dn *dn = walker->dn;
	struct recent *recent = &walker->recent[word / RS_WORD % RECENT_TYPES];

	if (word == walker->filler)
		return rs_align_up(FILLER_SIZE + rs_dn_length(dn, at), RS_WORD);
	if (recent->word != word)
		*recent = (struct recent){ word,
					   rs_mirror_has(dn->heap->mirror, word) &&
							   !rs_ranges_hold(&dn->heap->traced, word)
						   ? rs_dn_learn_class(dn, word)
						   : NULL };
	const struct rs_dn_class *class = recent->class;

	if (!class)
		return 0;
	return rs_align_up(class->base_size +
				   (class->item_size ? class->item_size * rs_dn_length(dn, at) : 0),
			   RS_WORD);
}

static int add_object(struct rs_heap *heap, struct rs_range block)
{
	struct rs_blocks *blocks = &heap->blocks;

	if (!rs_cells_add(rs_blocks_all_cells(blocks, block.start), block))
		return rs_heap_add(heap, block.start, rs_range_size(block));
	blocks->count++;
	blocks->bytes += rs_range_size(block);
	return RS_OK;
}

/* The next address at which an object may begin, past pages that were never written. */
static uint64_t next_written(const struct rs_heap *heap, struct rs_range rest)
{
	struct rs_extent run;

	if (rest.start % RS_PAGE != 0)
		return rest.start;
	while (rs_memory_next(&heap->subject->image->memory, &rest, &run))
		if (run.content == RS_PRESENT)
			return run.range.start;
	return rest.end;
}

/* A thread that allocates leaves a gap until it has cleared the room and written the type. We go on
 * at the next word that names one. If that misleads, references.c finds a live object missing. */
static int walk_run(struct walker *walker, struct rs_range run)
{
	struct rs_heap *heap = walker->dn->heap;

	for (uint64_t at = run.start; at < run.end;) {
		uint64_t word = rs_dn_type_word(heap, at);
		uint64_t size = size_at(walker, at, word);

		if (size == 0 || size > run.end - at) {
			at = next_written(heap, (struct rs_range){ at + RS_WORD, run.end });
			continue;
		}
		if (word != walker->filler &&
		    add_object(heap, (struct rs_range){ at, at + size }) < 0)
			return heap->err->code;
		at += size;
	}
	return RS_OK;
}

static int walk_region(struct walker *walker, struct rs_range objects)
{
	struct rs_heap *heap = walker->dn->heap;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges runs = { 0 };
	struct rs_range rest = objects;

	for (struct rs_extent run; rs_memory_next(&heap->subject->image->memory, &rest, &run);)
		if (run.content == RS_MISSING)
			return rs_heap_refuse_runtime(heap, false,
						      "the image lacks those at 0x%" PRIx64
						      "; ask the process itself, or use `rootscan "
						      "record` or `createdump --full`",
						      run.range.start);
	if (!rs_heap_is_mapped(heap, objects))
		return rs_dn_refuse(walker->dn, "a region is not mapped", objects.start);
	if (!rs_ranges_add_outside(&runs, objects, &walker->dn->regions.unused))
		return rs_fail_memory(heap->err);
	for (size_t i = 0; i < runs.count; i++)
		if (walk_run(walker, runs.at[i]) < 0)
			return heap->err->code;
	return RS_OK;
}

int rs_dn_read_objects(struct rs_dn *dn)
{
	struct walker walker = { dn, .filler = rs_clr_variable(dn->clr, RS_CLR_FILLER_TYPE) };

	for (size_t i = 0; i < dn->regions.count; i++)
		if (walk_region(&walker, dn->regions.at[i].objects) < 0)
			return dn->heap->err->code;
	return rs_blocks_seal(&dn->heap->blocks)
		       ? RS_OK
		       : rs_heap_refuse_runtime(dn->heap, false, "there are too many to number");
}
