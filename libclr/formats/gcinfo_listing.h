/* A whole GC table, in the order of the code, with the bits that say each thing. */
#pragma once

#include "libclr/formats/gcinfo.h"

/* At one offset they come in this order. */
enum rs_gc_event_kind {
	RS_GC_RANGE_ENDS,
	RS_GC_RANGE_BEGINS,
	RS_GC_AT_SAFE_POINT,
	RS_GC_DIES,
	RS_GC_LIVES,
};

/* Tracked slots start dead. Their state counts at safe points and within ranges; elsewhere the
 * table says nothing. */
struct rs_gc_event {
	uint32_t offset;
	enum rs_gc_event_kind kind;
	uint32_t slot; /* that dies or lives */
	/* Of the range or the safe point; of the live set, or the slot's changes in its chunk. */
	struct rs_gc_span span;
};

struct rs_gc_listing {
	RS_ARRAY_OF(struct rs_gc_event);
	uint32_t bits; /* the size of the table */
};

/* Replaces the contents of `listing`, which the caller frees with rs_array_free. */
enum rs_decoded rs_gcinfo_list(const struct rs_gcinfo *info, struct rs_gc_listing *listing);
