#include "libheap/findings/units.h"

struct walk {
	const struct rs_heap *heap;
	void (*visit)(void *, const struct rs_unit *);
	void *context;
};

/* Reserved huge pages are not in the RSS, and no trim splits them. */
static bool can_be_given_back(const struct rs_image *image, uint64_t address)
{
	const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, address);

	return mapping && rs_mapping_is_anonymous(mapping) &&
	       !RS_BEGINS(mapping->name, "/anon_hugepage");
}

static void visit_unit(const struct walk *walk, struct rs_unit unit)
{
	const struct rs_image *image = walk->heap->subject->image;

	unit.used_bytes = rs_bytes_in_blocks(walk->heap, unit.range);
	bool is_page = rs_range_size(unit.range) == RS_PAGE;
	uint64_t present = is_page ? RS_PAGE : rs_present_in(image, unit.range);
	uint64_t in_blocks =
		is_page ? unit.used_bytes : rs_present_in_blocks(walk->heap, unit.range);

	unit.free_bytes = present - rs_min(present, in_blocks);
	if (unit.free_bytes > 0)
		walk->visit(walk->context, &unit);
}

/* Visits the units that have a present page. */
static void visit_tract(const struct walk *walk, struct rs_tract tract)
{
	const struct rs_image *image = walk->heap->subject->image;
	struct rs_range pages = { rs_align_up(tract.range.start, RS_PAGE),
				  rs_align_down(tract.range.end, RS_PAGE) };
	struct rs_range rest = pages;
	uint64_t at = pages.start;

	if (pages.start >= pages.end || !can_be_given_back(image, pages.start))
		return;
	for (struct rs_extent run; rs_memory_next(&image->memory, &rest, &run);) {
		if (run.content != RS_PRESENT)
			continue;
		at = rs_max(at, run.range.start - (run.range.start - pages.start) % tract.unit);
		for (; at < run.range.end; at += tract.unit)
			visit_unit(walk, (struct rs_unit){ .range = { at, rs_min(at + tract.unit,
										 pages.end) },
							   .release = tract.release });
	}
}

static bool visit_all(const struct walk *walk)
{
	const struct rs_heap *heap = walk->heap;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges taken = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges rest = { 0 };
	RS_AUTO_FREE struct rs_tracts tracts = { 0 };
	uint64_t reached = 0;
	bool done = true;

	for (size_t i = 0; done && i < heap->tracts.count; i++)
		done = heap->tracts.at[i].unit == 0 || rs_array_push(&tracts, heap->tracts.at[i]);
	rs_array_sort(&tracts, rs_range_compare);
	for (size_t i = 0; done && i < tracts.count; i++) {
		struct rs_tract tract = tracts.at[i];

		done = rs_ranges_add(&taken, tract.range);
		tract.range.start = rs_max(tract.range.start, reached);
		reached = rs_max(reached, tract.range.end);
		visit_tract(walk, tract);
	}
	for (size_t i = 0; done && i < heap->metadata.count; i++)
		done = rs_ranges_add(&taken, heap->metadata.at[i]);
	rs_ranges_normalise(&taken);
	for (size_t i = 0; done && i < heap->tracts.count; i++) {
		const struct rs_tract *tract = &heap->tracts.at[i];

		rest.count = 0;
		done = tract->unit != 0 || rs_ranges_add_outside(&rest, tract->range, &taken);
		for (size_t k = 0; k < rest.count; k++)
			visit_tract(walk, (struct rs_tract){ rest.at[k], RS_PAGE, tract->release });
	}
	return done;
}

void rs_units_visit(struct rs_inquiry *inquiry, void (*visit)(void *, const struct rs_unit *),
		    void *context)
{
	const uint64_t *usage = inquiry->usage;

	if (usage[RS_USE_FREE] + usage[RS_USE_CACHED] + usage[RS_USE_COMMITTED] >=
	    inquiry->least_bytes)
		inquiry->failed |= !visit_all(&(struct walk){ inquiry->heap, visit, context });
}
