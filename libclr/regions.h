/* Where the collector keeps objects. */
#pragma once

#include "libclr/threads.h"

/* A region, or a segment of the collector that has no regions. */
struct rs_clr_region {
	struct rs_range objects; /* one after another, but for the unused ranges below */
	struct rs_range reserved;
	bool frozen; /* its objects are never freed */
};

struct rs_clr_regions {
	RS_ARRAY_OF(struct rs_clr_region); /* sorted and disjoint */
	struct rs_ranges unused;   /* normal: what threads will cut their next objects from */
	struct rs_ranges reserved; /* normal: all regions, and the room for more */
	struct rs_range tables;    /* cards, bricks and marks; empty if unknown */
};

/* False if they make no sense, as while they are being made or changed. Free them then too. */
bool rs_clr_list_regions(struct rs_clr *clr, const struct rs_clr_threads *threads,
			 struct rs_clr_regions *regions);
void rs_clr_regions_free(struct rs_clr_regions *regions);
