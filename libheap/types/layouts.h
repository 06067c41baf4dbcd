/* What the values of a DWARF type consist of. */
#pragma once

#include "libheap/types/dies.h"

enum rs_form {
	RS_FORM_OPAQUE, /* nothing is known of its bytes */
	RS_FORM_NUMBER, /* see `encoding` */
	RS_FORM_ENUM,   /* the enumerators are the children of `die` */
	RS_FORM_POINTER,
	RS_FORM_ARRAY,
	RS_FORM_STRUCT,
	RS_FORM_UNION,
};

struct rs_member {
	uint64_t offset;
	const char *name; /* "" for a base class and an anonymous struct or union */
	struct rs_layout_of_type *layout;
	uint32_t bit_offset; /* from the lowest bit at `offset` */
	uint32_t bit_size;   /* 0 unless it is a bit field */
	bool internal;       /* the library's own, whose name says nothing to its users */
};

struct rs_layout_of_type {
	const char *name;      /* to show */
	const char *qualified; /* in full, as DWARF spells it */
	Dwarf_Die die;         /* without typedefs; zeroes if the layout is made up */
	int language;          /* of its unit: a DW_LANG_, or -1 */
	enum rs_form form;
	uint64_t size;
	uint64_t align;
	uint64_t encoding;                 /* a DW_ATE_ */
	struct rs_layout_of_type *element; /* of an array; see rs_layout_pointee() for a pointer */
	uint64_t length;                   /* of an array; 0 if it runs to its block's end */
	RS_ARRAY_OF(struct rs_member);     /* by offset */

	bool has_pointers; /* that a walk would find */
	bool inert;        /* none of its words can be a pointer */
	bool partial;      /* it may have more than its members and padding */
	bool polymorphic;  /* it begins with a pointer to a vtable */
	bool nontrivial;   /* C++ cannot copy it as bytes */
	bool closure;
	bool pointee_pending;
	uint64_t weight;      /* of a walk over one */
	uint64_t fingerprint; /* alike for one type in several units */

	/* Of a container, or a part of one. The last two are for its kind to use. */
	const struct rs_kind *kind;
	enum rs_role role;
	const char *entry_name;
	struct {
		RS_ARRAY_OF(struct rs_member);
	} contents; /* what it may hold, if its members do not tell, such as an enum's variants */
	struct rs_layout_of_type *held[4];
	uint64_t numbers[4];

	/* For the walk and the carrier. */
	uint32_t samples;
	bool stands_alone;
	uint64_t filled_block;
};

struct rs_site;
struct rs_walk;

/* A container, or any type whose members do not tell what it holds. A table of kinds ends with one
 * that has no prefix. */
struct rs_kind {
	const char *prefix; /* of the qualified name; "" matches every struct and union */
	/* Called once, when the layout has its members and `kind`. It may change the layout, also
	 * if it then declines. NULL accepts. */
	bool (*adopt)(struct rs_types *types, struct rs_layout_of_type *layout);
	/* Tells walk.h what the value of `site->layout` at `address` holds. */
	void (*walk)(struct rs_walk *walk, struct rs_site *site, uint64_t address);
	const void *details; /* for those two */
	uint64_t size;       /* that it must have, and has if it is only declared; or 0 */
};

/* These give NULL for void, for what DWARF does not describe, and when memory runs out. */
struct rs_layout_of_type *rs_layout_of(struct rs_types *types, Dwarf_Die *type);
struct rs_layout_of_type *rs_layout_pointee(struct rs_types *types,
					    struct rs_layout_of_type *pointer);
/* The template's argument with this index among those that are types. */
struct rs_layout_of_type *rs_layout_argument(struct rs_types *types, Dwarf_Die *type, int index);

/* The member of this name, also within bases and internal members; its offset is added. */
struct rs_layout_of_type *rs_layout_find(const struct rs_layout_of_type *layout, const char *name,
					 uint64_t *offset);

/* Layouts that DWARF lacks. The first makes a new one that is like `model`. */
struct rs_layout_of_type *rs_layout_invent(struct rs_types *types, struct rs_layout_of_type model);
void rs_layout_add(struct rs_types *types, struct rs_layout_of_type *layout,
		   struct rs_member member);
/* With NULL, a `void *`. */
struct rs_layout_of_type *rs_layout_pointer_to(struct rs_types *types,
					       struct rs_layout_of_type *pointee);
/* A container's buffer, called "what<element>". */
struct rs_layout_of_type *rs_layout_storage(struct rs_types *types, const char *what,
					    struct rs_layout_of_type *element);

/* `offset` is into one of that type, or into an array of them. */
void rs_layout_member(const struct rs_layout_of_type *layout, bool array, uint64_t offset,
		      char *name, size_t size);
