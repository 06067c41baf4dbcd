#include "libheap/types/scopes.h"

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

	for (RS_EACH_CHILD(die, parent)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_code(scopes, index, &die);
		if (tag != DW_TAG_inlined_subroutine && depth < DEEPEST_SCOPE)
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
};

static void descend(struct descent *descent)
{
	Dwarf_Die die;

	for (size_t i = 0; i < descent->count && descent->count < DEEPEST_SCOPE; i++)
		for (RS_EACH_CHILD(die, &descent->blocks[i]))
			if ((dwarf_tag(&die) == DW_TAG_lexical_block ||
			     dwarf_tag(&die) == DW_TAG_inlined_subroutine) &&
			    dwarf_haspc(&die, descent->address) == 1) {
				descent->blocks[descent->count++] = die;
				break;
			}
}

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
		if (may_hold_pointer(variable.layout))
			descent->types->failed |= !rs_array_push(scope, variable);
	}
}

static void fill(struct rs_scope *scope, struct descent *descent)
{
	struct rs_scoped common = { 0 };

	descend(descent);
	for (size_t i = 0; i < descent->count; i++) {
		Dwarf_Die *block = &descent->blocks[i];

		if (dwarf_tag(block) != DW_TAG_lexical_block)
			common = (struct rs_scoped){ .function = dwarf_diename(block),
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

	if (known)
		return known;
	Dwarf *dwarf = rs_module_dwarf(scopes->types->heap->subject->modules, module);
	Dwarf_Die *unit = dwarf ? find_code(scopes, dwarf, NULL, in_file) : NULL;
	Dwarf_Die *function = unit ? find_code(scopes, dwarf, unit, in_file) : NULL;

	if (function) {
		struct descent descent = { scopes->types, in_file, { *function }, 1, 0 };
		int line;

		if (dwarf_lineno(dwarf_getsrc_die(unit, in_file), &line) == 0)
			descent.line = (uint32_t)line;
		scope.frame_base = expression_at(function, DW_AT_frame_base, in_file);
		fill(&scope, &descent);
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
