/* Goes through the units in which allocators can give memory back (libheap/tracts.h). */
#pragma once

#include "libheap/findings/finding.h"

struct rs_unit {
	struct rs_range range;
	const struct rs_release *release;
	uint64_t free_bytes; /* resident and in no block; never 0 */
	uint64_t used_bytes; /* in blocks */
};

/* Those of each tract come in order. None comes if all free memory together is trivial. */
void rs_units_visit(struct rs_inquiry *inquiry, void (*visit)(void *, const struct rs_unit *),
		    void *context);
