/* What lies at an address, and its contents as rows. */
#pragma once

#include "libheap/contents/rows.h"

struct rs_object {
	enum rootscan_object_kind kind;
	struct rs_range range;
	const char *type;                 /* or "" */
	struct rs_layout_of_type *layout; /* or NULL */
	bool array;                       /* it holds several of that layout */
	const char *variable;             /* its name, or NULL */
	char place[2 * RS_PHRASE_SIZE];
};

/* Fails if nothing is mapped there. The types must be prepared. */
int rs_object_find(struct rs_object *object, struct rs_types *types, uint64_t address,
		   struct rs_error *err);
void rs_object_list(struct rs_listing *listing, const struct rs_object *object);

/* members.c: a runtime's object. */
void rs_list_members(struct rs_listing *listing, uint64_t object);
/* values.c: an object with a layout, which fits into it. */
void rs_list_values(struct rs_listing *listing, const struct rs_object *object);
