/* Finds entries in DWARF: what libdw can only search for, such as a DIE's parent, is kept. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "libheap/types/types.h"

struct rs_static_variable {
	const struct rs_module *module;
	Dwarf_Die die;
};

struct rs_static_variables {
	RS_ARRAY_OF(struct rs_static_variable);
};

struct rs_struct {
	const char *name; /* qualified */
	Dwarf_Die die;
};

struct rs_structs {
	RS_ARRAY_OF(struct rs_struct);
};

/* `for (RS_EACH_CHILD(child, &parent))`, with a Dwarf_Die `child`. */
#define RS_EACH_CHILD(child, parent)                     \
	int child##_end = dwarf_child(parent, &(child)); \
	child##_end == 0;                                \
	child##_end = dwarf_siblingof(&(child), &(child))

/* What the attribute refers to, such as DW_AT_type. `die` and `other` may be the same. */
bool rs_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *other);
bool rs_die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number);

/* The namespace, type or function in which it is declared. False at the top of a unit. */
bool rs_die_scope(struct rs_types *types, Dwarf_Die *die, Dwarf_Die *scope);
/* The names of those, as in "std::chrono::"; or "". */
const char *rs_die_qualifier(struct rs_types *types, Dwarf_Die *die);

/* The unit or the function that has this address of the process. They read only that unit. */
bool rs_die_of_unit(struct rs_types *types, uint64_t address, Dwarf_Die *unit);
bool rs_die_of_function(struct rs_types *types, uint64_t address, Dwarf_Die *function);
/* After the function in `blocks[0]`, lists its lexical and inlined blocks down to an address. Gives
 * the number of them all. */
size_t rs_die_descend(Dwarf_Die *blocks, size_t room, uint64_t in_file);

/* These three read all units of the modules that matter. The first finds a struct that is only
 * declared, unless several differ or the types are `hurried`. */
bool rs_die_definition(struct rs_types *types, Dwarf_Die *declaration, Dwarf_Die *definition);
const struct rs_static_variables *rs_dies_variables(struct rs_types *types);
/* One for each name; none if the types are `hurried`. */
const struct rs_structs *rs_dies_structs(struct rs_types *types);
/* The bytes that they read. */
uint64_t rs_dies_size(const struct rs_types *types);
