/* The reader of jemalloc's heap. */
#include <inttypes.h>

#include "libheap/allocators/jemalloc/jemalloc.h"

static int read_copy(struct jemalloc *jemalloc)
{
	bool failed = rs_jemalloc_find_named(jemalloc) < 0 || rs_jemalloc_find_busy(jemalloc) < 0 ||
		      rs_jemalloc_walk_extents(jemalloc) < 0 ||
		      rs_jemalloc_read_caches(jemalloc) < 0 ||
		      rs_jemalloc_take_out_profiler(jemalloc) < 0;

	rs_ranges_free(&jemalloc->named);
	rs_ranges_free(&jemalloc->at_hand);
	rs_ranges_free(&jemalloc->busy_threads);
	return failed ? jemalloc->heap->err->code : RS_OK;
}

/* Gives how many there are. */
static int read_copies(struct rs_heap *heap, const struct bases *bases)
{
	RS_AUTO_FREE struct rs_tcbs tcbs = { 0 };
	const struct rs_modules *modules = heap->subject->modules;
	int copies = 0;

	if (rs_tcbs_list(heap->subject, &tcbs, heap->err) < 0)
		return heap->err->code;
	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		struct jemalloc jemalloc = { .heap = heap,
					     .bases = bases,
					     .tcbs = &tcbs,
					     .module = rs_modules_at(modules, i) };

		if (!rs_jemalloc_find_tree(&jemalloc))
			continue;
		if (read_copy(&jemalloc) < 0)
			return heap->err->code;
		copies++;
	}
	return copies;
}

static void refuse(struct rs_heap *heap, const char *what, uint64_t address)
{
	const struct rs_image *image = heap->subject->image;

	rs_error_set(&heap->unreadable, RS_EUNSUPPORTED, 0,
		     "process %d (%s) allocates with jemalloc, which rootscan cannot read: its %s "
		     "at 0x%" PRIx64 " is overwritten or of another layout; run the program with "
		     "jemalloc 5.1 to 5.3, built for pages of 4 KiB",
		     image->pid, image->name, what, address);
}

static void check_understood(struct rs_heap *heap, const struct bases *bases, int copies)
{
	int unexplained = -copies;

	for (const struct base *base = bases->at; base < rs_array_end(bases); base++) {
		unexplained += rs_jemalloc_begins_copy(heap, bases, base);
		if (base->layout && unexplained <= 0 &&
		    (copies > 0 || rs_range_size(base->range) <= HUGE_PAGE))
			continue;
		refuse(heap, "metadata", base->range.start);
		return;
	}
}

static int read_jemalloc(struct rs_heap *heap)
{
	RS_AUTO_FREE struct bases bases = { 0 };

	if (rs_jemalloc_find_bases(heap, &bases) < 0)
		return heap->err->code;
	uint64_t old_chunk = rs_jemalloc_find_old_chunk(heap);

	/* Under a prefix it replaces no malloc, so nothing else would give it away. */
	if (old_chunk != 0)
		refuse(heap, "chunk", old_chunk);
	if (bases.count == 0)
		return 0;
	for (size_t i = 0; i < bases.count; i++)
		if (rs_heap_claim_metadata(heap, bases.at[i].range) < 0 ||
		    rs_jemalloc_hold_hooks(heap, &bases.at[i]) < 0)
			return heap->err->code;
	int copies = read_copies(heap, &bases);

	if (copies < 0)
		return copies;
	check_understood(heap, &bases, copies);
	return 1;
}

const struct rs_allocator rs_jemalloc_allocator = { .name = "jemalloc",
						    .read = read_jemalloc,
						    .entries = &rs_jemalloc_entries,
						    .release = &rs_jemalloc_purge,
						    .symbol = "mallctl",
						    .text = "<jemalloc>: " };
