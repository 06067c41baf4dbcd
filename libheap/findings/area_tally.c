#include "libheap/findings/area_tally.h"

enum {
	SAMPLED_PAGES = 64
};

enum rs_backing rs_backing_of(const struct rs_mapping *mapping)
{
	return rs_mapping_is_anonymous(mapping)     ? RS_ANONYMOUS
	       : rs_mapping_is_memory_file(mapping) ? RS_SHARED_MEMORY
						    : RS_DISK_FILE;
}

void rs_area_tally_add(struct rs_area_tally *tally, const struct rs_image *image,
		       const struct rs_area *area, struct rs_range range)
{
	enum rs_backing backing = rs_backing_of(area->mapping);
	/* The captured pages of a shared file need not be resident. */
	bool is_unknown = backing == RS_DISK_FILE && (area->mapping->access & RS_SHARED);
	uint64_t present = is_unknown ? 0 : rs_present_in(image, range);

	if (range.start >= range.end || (present == 0 && backing != RS_DISK_FILE))
		return;
	tally->bytes += present;
	tally->size += rs_range_size(range);
	tally->ranges += range.start != tally->last_end || backing != RS_ANONYMOUS;
	tally->last_end = range.end;
	if (rs_range_size(range) > rs_range_size(tally->largest)) {
		tally->largest = range;
		tally->mapping = area->mapping;
	}
}

/* For memory that has a file, an image has only the kernel's sum. So at least as much of `size` is
 * resident as all other such mappings cannot account for. */
static uint64_t least_resident(const struct rs_image *image, uint64_t size)
{
	uint64_t resident = image->residence.files + image->residence.shared;
	uint64_t others = 0;

	for (const struct rs_mapping *mapping = image->mappings.at;
	     mapping < rs_array_end(&image->mappings); mapping++)
		if (!rs_mapping_is_anonymous(mapping) && mapping->access != 0)
			others += rs_range_size(mapping->range);
	others -= rs_min(others, size);
	return rs_min(size, resident - rs_min(resident, others));
}

uint64_t rs_area_tally_resident(const struct rs_image *image, const struct rs_area_tally *tally)
{
	enum rs_backing backing = tally->mapping ? rs_backing_of(tally->mapping) : RS_ANONYMOUS;

	if (backing == RS_DISK_FILE)
		return rs_max(tally->bytes, least_resident(image, tally->size));
	/* Other processes may have touched its pages. */
	return backing == RS_SHARED_MEMORY && image->residence.anonymous != 0
		       ? rs_min(tally->bytes, image->residence.shared)
		       : tally->bytes;
}

void rs_sample_pages(struct rs_sampler *sampler, const struct rs_heap *heap, struct rs_range range)
{
	/* An odd number of pages, so that it does not keep to one place in mappings of a round
	 * size. */
	uint64_t stride = (sampler->bytes / RS_PAGE / SAMPLED_PAGES | 1) * RS_PAGE;

	for (struct rs_extent run; rs_memory_next(&heap->subject->image->memory, &range, &run);) {
		uint64_t size = run.content == RS_PRESENT ? rs_range_size(run.range) : 0;

		for (; sampler->skip < size; sampler->skip += stride) {
			uint64_t page = run.range.start + sampler->skip;

			rs_telling_add(&sampler->telling, heap,
				       (struct rs_range){ page, page + RS_PAGE });
		}
		sampler->skip -= size;
	}
}
