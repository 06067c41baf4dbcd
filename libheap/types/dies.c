#include "libheap/types/dies.h"

#include "libheap/graph/edges.h"
#include "libimage/elf/module_files.h"

enum {
	DEEPEST_SCOPE = 16
};

struct die_list {
	RS_ARRAY_OF(Dwarf_Die);
};

struct code {
	struct rs_range range;
	Dwarf_Die die;
};

struct code_index {
	RS_ARRAY_OF(struct code); /* by start */
};

struct definition {
	Dwarf_Die die;
	bool ambiguous;
};

struct rs_dies {
	struct rs_map children;    /* by DIE: a die_list */
	struct rs_map code;        /* the index of a module's units, or of a unit's functions */
	struct rs_map definitions; /* by qualified name */
	struct rs_static_variables variables;
	struct rs_structs structs;
	bool indexed;
};

static struct rs_dies *dies_of(struct rs_types *types)
{
	if (!types->dies)
		types->dies = calloc(1, sizeof *types->dies);
	types->failed |= !types->dies;
	return types->dies;
}

bool rs_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *other)
{
	Dwarf_Attribute found;
	Dwarf_Die reached; /* libdw clears it on failure, and `other` may be `die` */

	if (!dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), &reached))
		return false;
	*other = reached;
	return true;
}

bool rs_die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number)
{
	Dwarf_Attribute found;

	return dwarf_formudata(dwarf_attr(die, attribute, &found), number) == 0;
}

/* The value of `key`, which begins as `size` zeroes; or NULL. */
static void *entry_of(struct rs_types *types, struct rs_map *map, const void *key, size_t size,
		      bool *fresh)
{
	static const struct die_list zeroes;
	void *value = rs_map_find(map, &key, sizeof key);

	*fresh = !value;
	if (!value)
		value = rs_map_add(map, &key, sizeof key, &zeroes, size);
	types->failed |= !value;
	return value;
}

static bool die_precedes(const void *die, uint64_t address)
{
	return (uintptr_t)((const Dwarf_Die *)die)->addr <= address;
}

/* The child of `scope` that is `die` or has it below. */
static bool child_toward(struct rs_types *types, Dwarf_Die *scope, const Dwarf_Die *die,
			 Dwarf_Die *child)
{
	bool fresh;
	struct die_list *children =
		entry_of(types, &types->dies->children, scope->addr, sizeof *children, &fresh);
	Dwarf_Die each;

	if (!children)
		return false;
	if (fresh)
		for (RS_EACH_CHILD(each, scope))
			types->failed |= !rs_array_push(children, each);
	size_t before = rs_array_bisect(children, die_precedes, (uintptr_t)die->addr);

	if (before > 0)
		*child = children->at[before - 1];
	return before > 0;
}

bool rs_die_scope(struct rs_types *types, Dwarf_Die *die, Dwarf_Die *scope)
{
	Dwarf_Die declared = *die;
	Dwarf_Die at;
	bool found = false;

	for (int i = 0; i < DEEPEST_SCOPE; i++)
		if (!rs_die_follow(&declared, DW_AT_specification, &declared) &&
		    !rs_die_follow(&declared, DW_AT_abstract_origin, &declared))
			break;
	if (!dies_of(types) || !dwarf_diecu(&declared, &at, NULL, NULL))
		return false;
	for (int depth = 0; depth < 4 * DEEPEST_SCOPE && child_toward(types, &at, &declared, &at);
	     depth++) {
		if (at.addr == declared.addr)
			return found;
		if (dwarf_tag(&at) != DW_TAG_lexical_block) {
			*scope = at;
			found = true;
		}
	}
	return false;
}

static const char *qualify(struct rs_types *types, const char *outer, Dwarf_Die *scope,
			   const char *inner)
{
	const char *name = dwarf_diename(scope);

	return rs_types_text(types, "%s%s%s%s", outer, name ? name : "", name ? "::" : "", inner);
}

const char *rs_die_qualifier(struct rs_types *types, Dwarf_Die *die)
{
	const char *qualifier = "";
	Dwarf_Die scope = *die;

	for (int depth = 0; depth < DEEPEST_SCOPE && rs_die_scope(types, &scope, &scope); depth++)
		qualifier = qualify(types, "", &scope, qualifier);
	return qualifier;
}

/* The linker leaves a function that it discarded at 0 or 1. */
static void note_code(struct rs_types *types, struct code_index *index, Dwarf_Die *die)
{
	struct code code = { .die = *die };
	Dwarf_Addr base;

	for (ptrdiff_t next = 0;
	     (next = dwarf_ranges(die, next, &base, &code.range.start, &code.range.end)) > 0;)
		if (code.range.start > 1 && code.range.start < code.range.end)
			types->failed |= !rs_array_push(index, code);
}

/* NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SCOPE */
static void note_functions(struct rs_types *types, struct code_index *index, Dwarf_Die *scope,
			   int depth)
{
	Dwarf_Die die;

	for (RS_EACH_CHILD(die, scope)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			note_code(types, index, &die);
		if (depth < DEEPEST_SCOPE && tag != DW_TAG_inlined_subroutine)
			note_functions(types, index, &die, depth + 1);
	}
}

static bool code_precedes(const void *code, uint64_t address)
{
	return ((const struct code *)code)->range.start <= address;
}

/* The function of `unit` that has the address; or without a unit, the unit. Not by .debug_aranges,
 * which clang does not write. */
static Dwarf_Die *code_at(struct rs_types *types, Dwarf *dwarf, Dwarf_Die *unit, uint64_t pc)
{
	bool fresh;
	struct code_index *index = entry_of(types, &types->dies->code, unit ? unit->addr : dwarf,
					    sizeof *index, &fresh);
	Dwarf_Die each;

	if (!index)
		return NULL;
	if (fresh && unit)
		note_functions(types, index, unit, 0);
	for (Dwarf_CU *at = NULL;
	     fresh && !unit && dwarf_get_units(dwarf, at, &at, NULL, NULL, &each, NULL) == 0;)
		note_code(types, index, &each);
	if (fresh)
		rs_array_sort(index, rs_range_compare);
	size_t before = rs_array_bisect(index, code_precedes, pc);

	return before > 0 && rs_range_holds(index->at[before - 1].range, pc)
		       ? &index->at[before - 1].die
		       : NULL;
}

bool rs_die_of_unit(struct rs_types *types, uint64_t address, Dwarf_Die *unit)
{
	struct rs_modules *modules = types->heap->subject->modules;
	const struct rs_module *module = rs_modules_find_code(modules, address);

	if (!module || rs_module_is_libc(module) || !dies_of(types))
		return false;
	Dwarf *dwarf = rs_module_dwarf(modules, module);
	const Dwarf_Die *found = dwarf ? code_at(types, dwarf, NULL, address - module->bias) : NULL;

	if (found)
		*unit = *found;
	return found != NULL;
}

bool rs_die_of_function(struct rs_types *types, uint64_t address, Dwarf_Die *function)
{
	const struct rs_module *module =
		rs_modules_find_code(types->heap->subject->modules, address);
	Dwarf_Die unit;
	const Dwarf_Die *found = rs_die_of_unit(types, address, &unit)
					 ? code_at(types, NULL, &unit, address - module->bias)
					 : NULL;

	if (found)
		*function = *found;
	return found != NULL;
}

size_t rs_die_descend(Dwarf_Die *blocks, size_t room, uint64_t in_file)
{
	size_t count = 1;
	Dwarf_Die die;

	for (size_t i = 0; i < count && count < room; i++)
		for (RS_EACH_CHILD(die, &blocks[i]))
			if ((dwarf_tag(&die) == DW_TAG_lexical_block ||
			     dwarf_tag(&die) == DW_TAG_inlined_subroutine) &&
			    dwarf_haspc(&die, in_file) == 1) {
				blocks[count++] = die;
				break;
			}
	return count;
}

static void note_definition(struct rs_types *types, const char *name, Dwarf_Die *die)
{
	struct rs_map *definitions = &types->dies->definitions;
	struct definition *known = rs_map_find(definitions, &name, sizeof name);

	if (known)
		known->ambiguous |= dwarf_bytesize(&known->die) != dwarf_bytesize(die);
	else
		types->failed |=
			!rs_map_add(definitions, &name, sizeof name,
				    &(struct definition){ *die, false }, sizeof *known) ||
			!rs_array_push(&types->dies->structs, (struct rs_struct){ name, *die });
}

static bool is_static(Dwarf_Die *variable)
{
	Dwarf_Attribute location;
	Dwarf_Block block;

	/* Most variables lie in a frame, and libdw would keep each expression that it parsed. */
	return dwarf_formblock(dwarf_attr(variable, DW_AT_location, &location), &block) == 0 &&
	       block.length > 0 &&
	       (block.data[0] == DW_OP_addr || block.data[0] == DW_OP_addrx ||
		block.data[block.length - 1] == DW_OP_form_tls_address ||
		block.data[block.length - 1] == DW_OP_GNU_push_tls_address);
}

/* NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SCOPE */
static void index_scope(struct rs_types *types, const struct rs_module *module, Dwarf_Die *scope,
			const char *qualifier, int depth)
{
	Dwarf_Die die;

	for (RS_EACH_CHILD(die, scope)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_variable && is_static(&die))
			types->failed |= !rs_array_push(&types->dies->variables,
							(struct rs_static_variable){ module, die });
		else if (tag == DW_TAG_namespace && depth < DEEPEST_SCOPE)
			index_scope(types, module, &die,
				    qualifier ? qualify(types, qualifier, &die, "") : NULL,
				    depth + 1);
		else if ((tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) &&
			 depth < DEEPEST_SCOPE)
			index_scope(types, module, &die, NULL, depth + 1);
		else if ((tag == DW_TAG_structure_type || tag == DW_TAG_class_type) && qualifier &&
			 !dwarf_hasattr(&die, DW_AT_declaration) && dwarf_diename(&die))
			note_definition(types,
					qualify(types,
						dwarf_hasattr(&die, DW_AT_specification)
							? rs_die_qualifier(types, &die)
							: qualifier,
						&die, ""),
					&die);
	}
}

static bool has_roots(const struct rs_types *types, const struct rs_module *module)
{
	const struct rs_source_list *list = &types->sources->list;

	for (size_t i = rs_array_search(list, module->data.start);
	     i < list->count && list->at[i].range.start < module->data.end; i++) {
		struct rs_reference_walk walk = rs_references_in(types->heap, list->at[i].range);

		if (rs_reference_next(&walk))
			return true;
	}
	return false;
}

static Dwarf *dwarf_of(const struct rs_types *types, const struct rs_module *module)
{
	/* The C library's few blocks are not worth unpacking its debug file for. */
	return !rs_module_is_libc(module) && (module->executable || has_roots(types, module))
		       ? rs_module_dwarf(types->heap->subject->modules, module)
		       : NULL;
}

static void index_units(struct rs_types *types, const struct rs_module *module, Dwarf *dwarf)
{
	struct rs_dwarf_units units = { 0 };

	types->failed |= dwarf && !rs_dwarf_list_units(dwarf, &units);
	for (size_t i = 0; i < units.count; i++)
		index_scope(types, module, &units.at[i], "", 0);
	rs_array_free(&units);
}

static bool index_modules(struct rs_types *types)
{
	struct rs_modules *modules = types->heap->subject->modules;

	if (!dies_of(types))
		return false;
	for (size_t i = 0; !types->dies->indexed && i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		index_units(types, module, dwarf_of(types, module));
	}
	return types->dies->indexed = true;
}

bool rs_die_definition(struct rs_types *types, Dwarf_Die *declaration, Dwarf_Die *definition)
{
	if (types->hurried || !dwarf_diename(declaration) || !index_modules(types))
		return false;
	const char *name = qualify(types, rs_die_qualifier(types, declaration), declaration, "");
	const struct definition *known = rs_map_find(&types->dies->definitions, &name, sizeof name);

	if (!known || known->ambiguous)
		return false;
	*definition = known->die;
	return true;
}

const struct rs_static_variables *rs_dies_variables(struct rs_types *types)
{
	static const struct rs_static_variables none;

	return index_modules(types) ? &types->dies->variables : &none;
}

const struct rs_structs *rs_dies_structs(struct rs_types *types)
{
	static const struct rs_structs none;

	return !types->hurried && index_modules(types) ? &types->dies->structs : &none;
}

uint64_t rs_dies_size(const struct rs_types *types)
{
	struct rs_modules *modules = types->heap->subject->modules;
	uint64_t size = 0;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		Dwarf *dwarf = dwarf_of(types, rs_modules_at(modules, i));
		Dwarf_Off end = 0;

		for (Dwarf_Off next; dwarf &&
				     dwarf_nextcu(dwarf, end, &next, NULL, NULL, NULL, NULL) == 0 &&
				     next > end;)
			end = next;
		size += end;
	}
	return size;
}
