/* What a container or another value with a kind holds, as the one walk finds it. */
#pragma once

#include "libheap/types/layouts.h"

/* Values in a row. */
struct rs_holding {
	const char *step; /* such as "[]", "[].key", ".name" or "" */
	struct rs_layout_of_type *layout;
	uint64_t address;
	uint64_t count;
	uint64_t first; /* the index of its first among the elements with this step */
};

struct rs_holdings {
	RS_ARRAY_OF(struct rs_holding); /* the first few */
	uint64_t target;                /* the first block or pointee that it leads to, or 0 */
	bool points;                    /* it is a pointer, perhaps a null one */
	bool has_elements;              /* it is a container, perhaps an empty one */
	uint64_t elements;
	bool vacant; /* it has room for a value, but none */
	bool broken; /* it leads astray, as in the midst of a change */
	bool plain;  /* it is in use as its members say */
};

/* What the walks of one listing share, so that together they enter no block twice. */
struct rs_entered {
	uint64_t *blocks; /* a bit for each rank */
	struct rs_map others;
};

void rs_entered_free(struct rs_entered *entered);

/* Keeps enough to show `limit` elements. A lack of memory goes to `types->failed`. */
struct rs_holdings rs_holdings_of(struct rs_types *types, struct rs_layout_of_type *layout,
				  uint64_t address, uint64_t limit, struct rs_entered *entered);

static inline bool rs_holding_is_elements(const struct rs_holding *holding)
{
	return RS_BEGINS(holding->step, "[]");
}
