#include "libheap/types/scopes.h"

#include <dwarf.h>

#include "libimage/elf/module_files.h"

enum {
	DEEPEST_SCOPE = 128,
	MOST_RANGES = 1 << 20
};

struct code {
	struct rs_range range;
	Dwarf_Die die;
};

struct index {
	RS_ARRAY_OF(struct code); /* by start */
};

static void keep(struct rs_scopes *scopes, void *allocation)
{
	scopes->types->failed |= !rs_array_push(&scopes->allocations, allocation);
}

static void add_code(struct rs_scopes *scopes, struct index *index, Dwarf_Die *die)
{
	struct code code = { .die = *die };
	Dwarf_Addr base;
	ptrdiff_t next = 0;

	/* The linker leaves a function that it discarded at 0 or 1. */
	for (int i = 0; i < MOST_RANGES && (next = dwarf_ranges(die, next, &base, &code.range.start,
								&code.range.end)) > 0;
	     i++)
		if (code.range.start > 1 && code.range.start < code.range.end)
			scopes->types->failed |= !rs_array_push(index, code);
}

/* A lambda's code is described within the function that defines it, so all must be searched. */
/* NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SCOPE */
static void add_functions(struct rs_scopes *scopes, struct index *index, Dwarf_Die *parent,
			  int depth)
{
	Dwarf_Die die;

	for (int end = dwarf_child(parent, &die); end == 0 && depth < DEEPEST_SCOPE;
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_code(scopes, index, &die);
		if (tag != DW_TAG_inlined_subroutine)
			add_functions(scopes, index, &die, depth + 1);
	}
}

static bool begins_by(const void *item, uint64_t address)
{
	return ((const struct code *)item)->range.start <= address;
}

/* The function in `unit` that has the address; or without a unit, the unit. libdw's own search
 * needs .debug_aranges, which clang omits. */
static Dwarf_Die *find_code(struct rs_scopes *scopes, Dwarf *dwarf, Dwarf_Die *unit,
			    uint64_t address)
{
	const void *key = unit ? unit->addr : dwarf;
	const struct index *index = rs_map_find(&scopes->indexes, &key, sizeof key);

	if (!index) {
		struct index fresh = { 0 };
		Dwarf_Die die;

		if (unit)
			add_functions(scopes, &fresh, unit, 0);
		for (Dwarf_CU *at = NULL;
		     !unit && dwarf_get_units(dwarf, at, &at, NULL, NULL, &die, NULL) == 0;)
			add_code(scopes, &fresh, &die);
		rs_array_sort(&fresh, rs_range_compare);
		keep(scopes, fresh.at);
		index = rs_map_add(&scopes->indexes, &key, sizeof key, &fresh, sizeof fresh);
		scopes->types->failed |= !index;
	}
	size_t after = index ? rs_array_bisect(index, begins_by, address) : 0;

	return after > 0 && address < index->at[after - 1].range.end ? &index->at[after - 1].die
								     : NULL;
}

static struct rs_expression expression_at(Dwarf_Die *die, unsigned name, uint64_t address)
{
	struct rs_expression expression;
	Dwarf_Attribute attribute;

	return dwarf_getlocation_addr(dwarf_attr(die, name, &attribute), address, &expression.at,
				      &expression.count, 1) == 1
		       ? expression
		       : (struct rs_expression){ 0 };
}

static bool is_of_library(Dwarf_Die *function)
{
	const char *file = dwarf_decl_file(function);

	return file && (strstr(file, "/include/c++/") || RS_BEGINS(file, "/rustc/"));
}

/* An array of numbers is a buffer, in which earlier calls have left their pointers. */
static bool may_hold_pointer(Dwarf_Die type)
{
	Dwarf_Attribute attribute;

	for (int depth = 0; depth < DEEPEST_SCOPE && dwarf_peel_type(&type, &type) == 0; depth++) {
		if (dwarf_tag(&type) != DW_TAG_array_type)
			return dwarf_tag(&type) != DW_TAG_base_type;
		if (!dwarf_formref_die(dwarf_attr(&type, DW_AT_type, &attribute), &type))
			break;
	}
	return false;
}

static void add_variable(struct rs_scopes *scopes, struct rs_scope *scope, Dwarf_Die *die,
			 struct rs_scoped variable, uint64_t address)
{
	Dwarf_Attribute attribute;
	Dwarf_Die type;

	variable.name = dwarf_diename(die);
	variable.location = expression_at(die, DW_AT_location, address);
	if (!variable.name || dwarf_hasattr(die, DW_AT_declaration) ||
	    (variable.location.count > 0 && (variable.location.at->atom == DW_OP_addr ||
					     variable.location.at->atom == DW_OP_addrx)) ||
	    !dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &type) ||
	    !may_hold_pointer(type))
		return;
	variable.is_parameter = dwarf_tag(die) == DW_TAG_formal_parameter;
	variable.identity = (uintptr_t)attribute.valp;
	variable.of_library |= RS_BEGINS(variable.name, "__");
	variable.layout = rs_layout_of(scopes->types, &type);
	if (variable.layout)
		scopes->types->failed |= !rs_array_push(scope, variable);
}

/* `common` has what the variables of the function at hand share. */
/* NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SCOPE */
static void add_block(struct rs_scopes *scopes, struct rs_scope *scope, Dwarf_Die *block,
		      struct rs_scoped common, uint64_t address, int depth)
{
	Dwarf_Die die;

	if (dwarf_tag(block) != DW_TAG_lexical_block) {
		common.function = dwarf_diename(block);
		common.of_library = is_of_library(block);
		common.nesting += depth > 0;
	}
	for (int end = dwarf_child(block, &die); end == 0; end = dwarf_siblingof(&die, &die))
		if (common.function && (dwarf_tag(&die) == DW_TAG_variable ||
					dwarf_tag(&die) == DW_TAG_formal_parameter))
			add_variable(scopes, scope, &die, common, address);
	for (int end = dwarf_child(block, &die); end == 0 && depth < DEEPEST_SCOPE;
	     end = dwarf_siblingof(&die, &die))
		if ((dwarf_tag(&die) == DW_TAG_lexical_block ||
		     dwarf_tag(&die) == DW_TAG_inlined_subroutine) &&
		    dwarf_haspc(&die, address) == 1)
			add_block(scopes, scope, &die, common, address, depth + 1);
}

const struct rs_scope *rs_scopes_at(struct rs_scopes *scopes, const struct rs_module *module,
				    uint64_t address)
{
	static const struct rs_scope empty;
	const struct rs_scope *known = rs_map_find(&scopes->by_address, &address, sizeof address);
	uint64_t in_file = address - module->bias;
	struct rs_scope scope = { 0 };

	if (known)
		return known;
	Dwarf *dwarf = rs_module_dwarf(scopes->types->heap->subject->modules, module);
	Dwarf_Die *unit = dwarf ? find_code(scopes, dwarf, NULL, in_file) : NULL;
	Dwarf_Die *function = unit ? find_code(scopes, dwarf, unit, in_file) : NULL;

	if (function) {
		scope.frame_base = expression_at(function, DW_AT_frame_base, in_file);
		add_block(scopes, &scope, function, (struct rs_scoped){ 0 }, in_file, 0);
		keep(scopes, scope.at);
	}
	known = rs_map_add(&scopes->by_address, &address, sizeof address, &scope, sizeof scope);
	scopes->types->failed |= !known;
	return known ? known : &empty;
}

void rs_scopes_free(struct rs_scopes *scopes)
{
	for (size_t i = 0; i < scopes->allocations.count; i++)
		free(scopes->allocations.at[i]);
	rs_array_free(&scopes->allocations);
	rs_map_free(&scopes->by_address);
	rs_map_free(&scopes->indexes);
}
