/* The variables that hold pointers, and their types. */
#include "libheap/types/layouts.h"
#include "libheap/types/namer.h"

static void add(struct rs_types *types, struct rs_typed_variable variable)
{
	if (variable.layout && variable.layout->has_pointers)
		types->failed |= !rs_array_push(&types->variables, variable);
}

void rs_types_add_variable(struct rs_types *types, struct rs_layout_of_type *layout,
			   struct rs_range range)
{
	if (layout && layout->size > 0 && layout->size <= rs_range_size(range))
		add(types, (struct rs_typed_variable){
				   .range = { range.start, range.start + layout->size },
				   .layout = layout });
}

void rs_types_add_value(struct rs_types *types, struct rs_layout_of_type *layout, uint64_t offset,
			uint64_t value)
{
	add(types,
	    (struct rs_typed_variable){ .layout = layout, .offset = offset, .value = value });
}

/* 0 unless it has one address, and a type. */
static uint64_t locate(const struct rs_module *module, Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute location;
	Dwarf_Attribute indexed;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(die, DW_AT_location, &location), &operations, &count) !=
		    0 ||
	    count != 1 || !rs_die_follow(die, DW_AT_type, type))
		return 0;
	uint64_t address = operations->number;

	if (operations->atom != DW_OP_addr &&
	    (dwarf_getlocation_attr(&location, operations, &indexed) != 0 ||
	     dwarf_formaddr(&indexed, &address) != 0))
		return 0;
	return address + module->bias;
}

struct rs_layout_of_type *rs_variable_layout(struct rs_types *types, uint64_t address)
{
	const struct rs_static_variables *found = rs_dies_variables(types);
	Dwarf_Die type;

	for (size_t i = 0; i < found->count; i++)
		if (locate(found->at[i].module, &found->at[i].die, &type) == address)
			return rs_layout_of(types, &type);
	return NULL;
}

static void add_static(struct rs_types *types, const struct rs_module *module, Dwarf_Die *die)
{
	Dwarf_Die type;
	uint64_t address = locate(module, die, &type);

	if (rs_range_holds(module->data, address))
		rs_types_add_variable(types, rs_layout_of(types, &type),
				      (struct rs_range){ address, module->data.end });
}

void rs_variables_find(struct rs_types *types)
{
	if (types->variables_found)
		return;
	types->variables_found = true;
	const struct rs_static_variables *found = rs_dies_variables(types);

	for (size_t i = 0; i < found->count; i++)
		add_static(types, found->at[i].module, &found->at[i].die);
}
