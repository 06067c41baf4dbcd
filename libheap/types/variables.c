/* Finds the global variables that hold pointers, and their types, in DWARF. */
#include <dwarf.h>

#include "libheap/graph/references.h"
#include "libheap/types/layouts.h"
#include "libheap/types/types.h"
#include "libimage/elf/module_files.h"

enum {
	DEEPEST_SCOPE = 16
};

struct variable {
	uint64_t address;
	Dwarf_Die type;
};

struct finder {
	struct rs_types *types;
	RS_ARRAY_OF(struct variable);
};

static void note_variable(struct finder *finder, const struct rs_module *module, Dwarf_Die *die)
{
	struct variable variable;
	Dwarf_Attribute location;
	Dwarf_Attribute indexed;
	Dwarf_Attribute type;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(die, DW_AT_location, &location), &operations, &count) !=
		    0 ||
	    count != 1 ||
	    !dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &type), &variable.type))
		return;
	variable.address = operations->number;
	if (operations->atom != DW_OP_addr &&
	    (operations->atom != DW_OP_addrx ||
	     dwarf_getlocation_attr(&location, operations, &indexed) != 0 ||
	     dwarf_formaddr(&indexed, &variable.address) != 0))
		return;
	variable.address += module->bias;
	if (rs_range_holds(module->data, variable.address))
		finder->types->failed |= !rs_array_push(finder, variable);
}

/* NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SCOPE */
static void search_scope(struct finder *finder, const struct rs_module *module, Dwarf_Die *scope,
			 int depth)
{
	Dwarf_Die die;

	for (int end = dwarf_child(scope, &die); end == 0 && depth < DEEPEST_SCOPE;
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_variable)
			note_variable(finder, module, &die);
		else if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
			 tag == DW_TAG_lexical_block)
			search_scope(finder, module, &die, depth + 1);
		else if ((tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
			 !dwarf_hasattr(&die, DW_AT_declaration))
			rs_layouts_learn(&finder->types->layouts, &die);
	}
}

static bool has_roots(const struct rs_heap *heap, const struct rs_sources *sources,
		      const struct rs_module *module)
{
	for (size_t i = rs_array_search(&sources->list, module->data.start);
	     i < sources->list.count && sources->list.at[i].range.start < module->data.end; i++) {
		struct rs_reference_walk walk = rs_references_in(heap, sources->list.at[i].range);

		if (rs_reference_next(&walk))
			return true;
	}
	return false;
}

static Dwarf *dwarf_of(const struct rs_heap *heap, const struct rs_sources *sources,
		       const struct rs_module *module)
{
	/* The C library's few blocks are not worth unpacking its debug file for. */
	return !rs_module_is_libc(module) && has_roots(heap, sources, module)
		       ? rs_module_dwarf(heap->subject->modules, module)
		       : NULL;
}

void rs_variables_find(struct rs_types *types, const struct rs_sources *sources)
{
	struct finder finder = { .types = types };
	struct rs_modules *modules = types->heap->subject->modules;
	Dwarf_Die unit;

	if (types->variables_found)
		return;
	types->variables_found = true;
	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);
		Dwarf *dwarf = dwarf_of(types->heap, sources, module);

		for (Dwarf_CU *at = NULL;
		     dwarf && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
			search_scope(&finder, module, &unit, 0);
	}
	for (size_t i = 0; i < finder.count; i++) {
		struct variable *variable = &finder.at[i];
		struct rs_layout_of_type *layout = rs_layout_of(&types->layouts, &variable->type);
		const struct rs_module *module = rs_modules_find(modules, variable->address);

		if (!layout || !layout->has_pointers || !module)
			continue;
		struct rs_range range = { variable->address,
					  variable->address +
						  rs_min(layout->size,
							 module->data.end - variable->address) };

		types->failed |= !rs_array_push(&types->variables,
						(struct rs_typed_variable){ range, layout });
	}
	rs_array_free(&finder);
}

uint64_t rs_variables_dwarf_size(const struct rs_types *types, const struct rs_sources *sources)
{
	struct rs_modules *modules = types->heap->subject->modules;
	uint64_t size = 0;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		Dwarf *dwarf = dwarf_of(types->heap, sources, rs_modules_at(modules, i));
		Dwarf_Off end = 0;

		for (Dwarf_Off next; dwarf &&
				     dwarf_nextcu(dwarf, end, &next, NULL, NULL, NULL, NULL) == 0 &&
				     next > end;)
			end = next;
		size += end;
	}
	return size;
}
