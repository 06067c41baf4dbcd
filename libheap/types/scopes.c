#include "libheap/types/scopes.h"

enum {
	DEEPEST_SCOPE = 128
};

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
static bool may_hold_pointer(const struct rs_layout_of_type *layout)
{
	for (int depth = 0; layout && layout->form == RS_FORM_ARRAY && depth < DEEPEST_SCOPE;
	     depth++)
		layout = layout->element;
	return layout && layout->form != RS_FORM_NUMBER && layout->form != RS_FORM_ENUM;
}

/* The way down from a function to one address in it. */
struct descent {
	struct rs_types *types;
	uint64_t address;
	Dwarf_Die blocks[DEEPEST_SCOPE]; /* the function, and then lexical and inlined ones */
	size_t count;
	uint64_t line; /* of the address, or 0 */
	bool with_numbers;
};

/* The line that the function of that block has come to, or 0. */
static uint64_t line_in(struct descent *descent, size_t block)
{
	uint64_t line = 0;

	while (++block < descent->count)
		if (dwarf_tag(&descent->blocks[block]) == DW_TAG_inlined_subroutine)
			return rs_die_number(&descent->blocks[block], DW_AT_call_line, &line) ? line
											      : 0;
	return descent->line;
}

/* A block's variables are in scope from its start. Until its declaration, one has whatever was
 * there before, such as the dangling pointers of a loop's last turn. */
static bool is_alive(Dwarf_Die *die, struct rs_expression location, uint64_t line)
{
	bool is_static = location.count > 0 &&
			 (location.at->atom == DW_OP_addr || location.at->atom == DW_OP_addrx);
	int declared;

	return !is_static && !dwarf_hasattr(die, DW_AT_declaration) &&
	       (line == 0 || dwarf_tag(die) == DW_TAG_formal_parameter ||
		dwarf_decl_line(die, &declared) != 0 || (uint64_t)declared <= line);
}

/* `variable` has what those of one function share. */
static void add_variables(struct descent *descent, struct rs_scope *scope, size_t block,
			  struct rs_scoped variable)
{
	bool of_library = variable.of_library;
	uint64_t line = line_in(descent, block);
	Dwarf_Attribute name;
	Dwarf_Die type;
	Dwarf_Die die;

	for (RS_EACH_CHILD(die, &descent->blocks[block])) {
		variable.is_parameter = dwarf_tag(&die) == DW_TAG_formal_parameter;
		if (!variable.is_parameter && dwarf_tag(&die) != DW_TAG_variable)
			continue;
		variable.name = dwarf_formstring(dwarf_attr_integrate(&die, DW_AT_name, &name));
		variable.location = expression_at(&die, DW_AT_location, descent->address);
		if (!variable.name || !is_alive(&die, variable.location, line) ||
		    !rs_die_follow(&die, DW_AT_type, &type))
			continue;
		variable.identity = (uintptr_t)name.valp << 2;
		variable.of_library = of_library || RS_BEGINS(variable.name, "__");
		variable.layout = rs_layout_of(descent->types, &type);
		if (descent->with_numbers ? variable.layout != NULL
					  : may_hold_pointer(variable.layout))
			descent->types->failed |= !rs_array_push(scope, variable);
	}
}

/* A lambda has no name to look for, but it has a place. */
static const char *name_function(struct descent *descent, size_t block)
{
	const char *name = dwarf_diename(&descent->blocks[block]);
	const char *file = dwarf_decl_file(&descent->blocks[block]);
	Dwarf_Die unit;
	int line;

	if (!name || !RS_BEGINS(name, "operator()", "{closure"))
		return name;
	if (!file || dwarf_decl_line(&descent->blocks[block], &line) != 0) {
		file = dwarf_diecu(&descent->blocks[block], &unit, NULL, NULL)
			       ? dwarf_diename(&unit)
			       : NULL;
		line = (int)line_in(descent, block);
	}
	return file ? rs_types_text(descent->types, "the closure at %s:%d", basename(file), line)
		    : name;
}

static void fill(struct rs_scope *scope, struct descent *descent)
{
	struct rs_scoped common = { 0 };

	descent->count = rs_die_descend(descent->blocks, DEEPEST_SCOPE, descent->address);
	for (size_t i = 0; i < descent->count; i++) {
		Dwarf_Die *block = &descent->blocks[i];

		if (dwarf_tag(block) != DW_TAG_lexical_block)
			common = (struct rs_scoped){ .function = name_function(descent, i),
						     .of_library = is_of_library(block),
						     .nesting = common.nesting + (i > 0) };
		if (common.function)
			add_variables(descent, scope, i, common);
	}
}

const struct rs_scope *rs_scopes_at(struct rs_scopes *scopes, const struct rs_module *module,
				    uint64_t address)
{
	static const struct rs_scope empty;
	const struct rs_scope *known = rs_map_find(&scopes->by_address, &address, sizeof address);
	uint64_t in_file = address - module->bias;
	struct rs_scope scope = { 0 };
	Dwarf_Die function;

	if (known)
		return known;
	if (rs_die_of_function(scopes->types, address, &function)) {
		struct descent descent = { scopes->types,       in_file, { function }, 1, 0,
					   scopes->with_numbers };
		Dwarf_Die unit;
		int line;

		if (dwarf_diecu(&function, &unit, NULL, NULL) &&
		    dwarf_lineno(dwarf_getsrc_die(&unit, in_file), &line) == 0)
			descent.line = (uint32_t)line;
		scope.frame_base = expression_at(&function, DW_AT_frame_base, in_file);
		fill(&scope, &descent);
		scopes->types->failed |= !rs_array_push(&scopes->allocations, scope.at);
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
}
