/* The memory that a program has mapped itself, and how much of it pointers still lead to
 * (docs/internals/findings.md). */
#pragma once

#include "libheap/findings/finding.h"

/* An earlier one is more likely to own what it points to. */
enum rs_pointer_place {
	RS_IN_VARIABLE,
	RS_IN_BLOCK,
	RS_IN_THREAD,
	RS_IN_OTHER
};

struct rs_pointer {
	uint64_t value;
	uint64_t slot; /* 0 if it is in no memory */
	enum rs_pointer_place place;
	pid_t tid;
};

/* Adjoining anonymous mappings, or one mapping of a file. */
struct rs_area {
	struct rs_range range;
	const struct rs_mapping *mapping; /* the first */
	bool continues;                   /* whatever keeps the area before may keep this one too */
	uint64_t kept_from;               /* what lies below is lost; the end, if all is */
	/* The lowest. For one from another area, this has the slot that leads to that. */
	struct rs_pointer pointer;
	bool holds_objects; /* blocks point at other places than the starts of its pages */
	uint64_t leaked_at; /* the lowest address that a leaked block points at; or the end */
};

struct rs_areas {
	RS_ARRAY_OF(struct rs_area); /* sorted and disjoint */
	struct {
		RS_ARRAY_OF(struct rs_pointer);
	} bases; /* those from roots and blocks to the start of a page, by value and place */
};

/* Both give false if memory ran out. The first finds the areas, all lost until the second. */
bool rs_areas_list(struct rs_areas *areas, const struct rs_heap *heap);
bool rs_areas_mark(struct rs_areas *areas, const struct rs_inquiry *inquiry);
void rs_areas_free(struct rs_areas *areas);
