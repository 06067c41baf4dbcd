/* The variables that hold pointers, and their types. */
#include "libheap/graph/owners.h"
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

static void add_of_threads(struct rs_types *types, const struct rs_module *program,
			   struct rs_layout_of_type *layout, uint64_t offset)
{
	const struct rs_image *image = types->heap->subject->image;

	for (size_t i = 0; i < image->threads.count; i++) {
		struct rs_range block = rs_program_tls(program, &image->threads.at[i]);

		if (offset < rs_range_size(block))
			rs_types_add_variable(types, layout,
					      (struct rs_range){ block.start + offset, block.end });
	}
}

enum home {
	HOME_UNKNOWN,
	HOME_FILE,
	HOME_THREAD
};

/* Gives its type, and its address in the module's file or its offset in each thread's storage. */
static enum home locate(Dwarf_Die *die, Dwarf_Die *type, uint64_t *address)
{
	Dwarf_Attribute location;
	Dwarf_Attribute indexed;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(die, DW_AT_location, &location), &operations, &count) !=
		    0 ||
	    count == 0 || !rs_die_follow(die, DW_AT_type, type))
		return HOME_UNKNOWN;
	*address = operations->number;
	if (dwarf_getlocation_attr(&location, operations, &indexed) == 0 &&
	    dwarf_formaddr(&indexed, address) != 0 && dwarf_formudata(&indexed, address) != 0)
		return HOME_UNKNOWN;
	if (count == 2 && (operations[1].atom == DW_OP_form_tls_address ||
			   operations[1].atom == DW_OP_GNU_push_tls_address))
		return HOME_THREAD;
	return count == 1 ? HOME_FILE : HOME_UNKNOWN;
}

static void add_static(struct rs_types *types, const struct rs_module *module, Dwarf_Die *die)
{
	Dwarf_Die type;
	uint64_t address;
	enum home home = locate(die, &type, &address);

	if (home == HOME_FILE && rs_range_holds(module->data, address + module->bias))
		rs_types_add_variable(
			types, rs_layout_of(types, &type),
			(struct rs_range){ address + module->bias, module->data.end });
	else if (home == HOME_THREAD && module->executable)
		add_of_threads(types, module, rs_layout_of(types, &type), address);
}

struct rs_layout_of_type *rs_variable_layout(struct rs_types *types, uint64_t address)
{
	const struct rs_static_variables *found = rs_dies_variables(types);
	Dwarf_Die type;
	uint64_t in_file;

	for (size_t i = 0; i < found->count; i++)
		if (locate(&found->at[i].die, &type, &in_file) == HOME_FILE &&
		    in_file + found->at[i].module->bias == address)
			return rs_layout_of(types, &type);
	return NULL;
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
