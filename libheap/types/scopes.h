/* Which local variables DWARF has at an address in the code. It reads only the units that it is
 * asked about. */
#pragma once

#include "libheap/types/layouts.h"

struct rs_expression {
	Dwarf_Op *at;
	size_t count; /* 0 if the optimiser lost it */
};

struct rs_scoped {
	const char *name;
	const char *function; /* perhaps an inlined one */
	uint32_t nesting;     /* of inlined functions around it */
	bool of_library;      /* the language's own, or made up by the compiler */
	bool is_parameter;
	uint64_t identity; /* the same wherever its function is inlined; a multiple of 4 */
	struct rs_layout_of_type *layout;
	struct rs_expression location;
};

struct rs_scope {
	RS_ARRAY_OF(struct rs_scoped); /* those that could hold a pointer, outermost first */
	struct rs_expression frame_base;
};

/* Begins as zeroes but for the first two. */
struct rs_scopes {
	struct rs_types *types;
	bool with_numbers; /* the variables that could hold no pointer are wanted too */
	struct rs_map by_address;
	struct {
		RS_ARRAY_OF(void *);
	} allocations;
};

/* Empty if DWARF says nothing. Lasts as long as the scopes do. */
const struct rs_scope *rs_scopes_at(struct rs_scopes *scopes, const struct rs_module *module,
				    uint64_t address);
void rs_scopes_free(struct rs_scopes *scopes);
