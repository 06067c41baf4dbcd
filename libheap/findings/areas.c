#include "libheap/findings/areas.h"

#include "libscan/tcb.h"

static bool add_pages(struct rs_ranges *set, struct rs_range range)
{
	return range.start >= range.end ||
	       rs_ranges_add(set, (struct rs_range){ rs_align_down(range.start, RS_PAGE),
						     rs_align_up(range.end, RS_PAGE) });
}

/* What allocators, the loader and the C library have mapped. */
static bool list_taken(const struct rs_heap *heap, struct rs_ranges *taken,
		       struct rs_ranges *stacks)
{
	const struct rs_modules *modules = heap->subject->modules;
	RS_AUTO_FREE struct rs_tcbs tcbs = { 0 };
	struct rs_error err;
	bool done = rs_tcbs_list(heap->subject, &tcbs, &err) == RS_OK;

	for (const struct rs_tcb *tcb = tcbs.at; done && tcb < rs_array_end(&tcbs); tcb++) {
		struct rs_range stack =
			rs_tcb_stack_block(&heap->subject->image->memory, tcb->address);

		done = add_pages(stacks, stack) && add_pages(taken, stack) &&
		       add_pages(taken, (struct rs_range){ tcb->static_tls.start,
							   tcb->address + tcb->size });
	}
	for (size_t i = 0; done && i < heap->claimed.count; i++)
		done = add_pages(taken, heap->claimed.at[i]);
	for (size_t i = 0; done && i < rs_modules_count(modules); i++)
		done = add_pages(taken, rs_modules_at(modules, i)->range);
	rs_ranges_normalise(taken);
	rs_ranges_normalise(stacks);
	return done;
}

static bool continues(const struct rs_area *last, const struct rs_area *next,
		      const struct rs_ranges *stacks)
{
	const struct rs_mapping *mapping = next->mapping;
	const struct rs_mapping *below = mapping - 1;

	/* A thread's stack that the program cut out of a larger mapping. */
	if (mapping->range.start < last->range.end)
		return rs_ranges_hold(stacks, last->range.end);
	if (last->range.end != next->range.start)
		return false;
	/* A file that was put into a reservation, and the rest of that. */
	if ((rs_mapping_is_anonymous(below) && below->access == 0) ||
	    (rs_mapping_is_anonymous(mapping) && mapping->access == 0))
		return true;
	/* A further part of one file, or the second view of a ring buffer. */
	return mapping->inode == below->inode && mapping->device == below->device &&
	       (mapping->offset > below->offset ||
		((mapping->access & RS_SHARED) && !last->continues));
}

static bool add_area(struct rs_areas *areas, struct rs_area area, const struct rs_ranges *stacks)
{
	struct rs_area *last = areas->count > 0 ? &areas->at[areas->count - 1] : NULL;

	area.kept_from = area.leaked_at = area.range.end;
	area.pointer.place = RS_IN_OTHER;
	if (areas->count > 0 && last->range.end == area.range.start &&
	    rs_mapping_is_anonymous(last->mapping) && rs_mapping_is_anonymous(area.mapping)) {
		last->range.end = last->kept_from = last->leaked_at = area.range.end;
		return true;
	}
	area.continues = areas->count > 0 && continues(last, &area, stacks);
	return rs_array_push(areas, area);
}

bool rs_areas_list(struct rs_areas *areas, const struct rs_heap *heap)
{
	const struct rs_mappings *mappings = &heap->subject->image->mappings;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges taken = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges stacks = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges parts = { 0 };
	bool done = list_taken(heap, &taken, &stacks);

	for (const struct rs_mapping *mapping = mappings->at;
	     done && mapping < rs_array_end(mappings); mapping++) {
		if (rs_mapping_is_device(mapping) || rs_mapping_is_queue(mapping) ||
		    RS_BEGINS(mapping->name, "[stack]", "[vdso]"))
			continue;
		parts.count = 0;
		done = rs_ranges_add_outside(&parts, mapping->range, &taken);
		for (size_t i = 0; done && i < parts.count; i++)
			done = add_area(
				areas, (struct rs_area){ .range = parts.at[i], .mapping = mapping },
				&stacks);
	}
	return done;
}

void rs_areas_free(struct rs_areas *areas)
{
	rs_array_free(&areas->bases);
	rs_array_free(areas);
}
