/* What an allocator says of its free memory: in which units it can give that back to the kernel,
 * and what makes it do so (docs/internals/findings.md). */
#pragma once

#include "base/range.h"

/* The texts are parts of findings. */
struct rs_keeper {
	const char *name;
	const char *unit;  /* what one block keeps from being given back, such as "page" */
	uint64_t margin;   /* a block also keeps a unit that is less than this far from it */
	const char *apart; /* how to allocate long-lived blocks away from the others */
};

/* A way to give back the units that have no block. */
struct rs_release {
	const struct rs_keeper *keeper;
	const char *why_not_yet;
	const char *advice;
	bool is_cached; /* what keeps them is freed blocks in a cache */
};

struct rs_tract {
	struct rs_range range;
	/* The size of each, counted from the start. With 0 they are pages, and the tract has only
	 * those that are in no other and hold no metadata. */
	uint64_t unit;
	const struct rs_release *release;
};

struct rs_tracts {
	RS_ARRAY_OF(struct rs_tract);
};
