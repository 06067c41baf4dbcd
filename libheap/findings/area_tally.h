/* Sums and samples of parts of areas. */
#pragma once

#include "libheap/findings/areas.h"
#include "libheap/findings/telling.h"

enum rs_backing {
	RS_ANONYMOUS,
	RS_SHARED_MEMORY,
	RS_DISK_FILE,
	RS_BACKINGS
};

/* Of ranges with one backing. A zeroed one is empty. */
struct rs_area_tally {
	uint64_t bytes;
	uint64_t size;
	uint64_t ranges;
	uint64_t last_end;
	struct rs_range largest;
	const struct rs_mapping *mapping; /* of that */
};

enum rs_backing rs_backing_of(const struct rs_mapping *mapping);
void rs_area_tally_add(struct rs_area_tally *tally, const struct rs_image *image,
		       const struct rs_area *area, struct rs_range range);
uint64_t rs_area_tally_resident(const struct rs_image *image, const struct rs_area_tally *tally);

/* Spreads a fixed number of looks over the present pages of several ranges. */
struct rs_sampler {
	uint64_t bytes; /* of all those */
	uint64_t skip;
	struct rs_telling telling;
};

void rs_sample_pages(struct rs_sampler *sampler, const struct rs_heap *heap, struct rs_range range);
