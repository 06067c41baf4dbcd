/* Where the pointers of a DWARF type lie, and what they point to. */
#pragma once

#include <elfutils/libdw.h>

#include "libheap/types/types.h"

struct rs_member {
	uint64_t offset;
	uint64_t count; /* 1, or the length of an array; UINT64_MAX if it runs to the block's end */
	const char *name; /* "" for a base class */
	struct rs_layout_of_type *layout;
};

struct rs_layout_of_type {
	char *name;
	uint64_t size;
	bool has_pointers;
	bool is_pointer;
	Dwarf_Die pointee_die; /* if `has_pointee`; a pointer's target is worked out on first use */
	bool has_pointee;
	struct rs_layout_of_type *pointee;
	RS_ARRAY_OF(struct rs_member); /* those with pointers */
	uint32_t samples;              /* for the caller */
	uint32_t tag;                  /* for the caller */
	const void *types[2];          /* for the caller: of one, and of an array */
};

/* These give NULL for void, for what DWARF does not describe, and when
 * memory runs out. */
struct rs_layout_of_type *rs_layout_of(struct rs_types *types, Dwarf_Die *type);
struct rs_layout_of_type *rs_layout_pointee(struct rs_types *types,
					    struct rs_layout_of_type *pointer);

/* Makes a complete type known by its name, for the pointers to it where it is only declared. */
void rs_layouts_learn(struct rs_types *types, Dwarf_Die *definition);

/* `offset` is into one of that type, or into an array of them. */
void rs_layout_member(const struct rs_layout_of_type *layout, bool array, uint64_t offset,
		      char *name, size_t size);
