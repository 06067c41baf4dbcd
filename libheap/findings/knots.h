/* The cycles of counted references in a lost structure. Stale words often tie several together. */
#pragma once

#include "libheap/types/namer.h"

struct rs_knot_visit;

/* Begins as zeroes but for the first. */
struct rs_knots {
	struct rs_types *types;
	uint32_t *order; /* by rank */
	uint32_t visited;
	struct {
		RS_ARRAY_OF(struct rs_knot_visit);
	} path;
	struct rs_addresses open;
	bool failed; /* for lack of memory */
};

bool rs_counts_references(const struct rs_type *type);

/* How many of them this head holds: its strongly connected components with a counted block. */
uint64_t rs_knots_count(struct rs_knots *knots, const struct rs_verdicts *verdicts,
			const struct rs_head *head);
void rs_knots_free(struct rs_knots *knots);
