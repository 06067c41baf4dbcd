#include "libheap/sites/callers.h"

#include "libheap/types/dies.h"

enum {
	MOST_UNTYPED = 256, /* of a unit's first entries */
	DEEPEST_SCOPE = 128,
	LONGEST_NAME = 8192 /* that is worth shortening */
};

union draft {
	struct rs_caller caller;
	char room[sizeof(struct rs_caller) + DEEPEST_SCOPE * sizeof(struct rs_source_line)];
};

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
	uint64_t number;

	return rs_die_number(die, name, &number) ? (uint32_t)number : 0;
}

static const char *shortened(struct rs_types *types, const char *name)
{
	RS_AUTO_FREE char *copy = name ? strndup(name, LONGEST_NAME) : NULL;

	types->failed |= !copy;
	if (!copy)
		return "";
	rs_cxx_shorten(copy);
	return rs_types_text(types, "%s", copy);
}

/* A linker may fold equal functions into one, so the symbol counts only if it agrees. */
static const char *function_name(struct rs_types *types, Dwarf_Die *die, const char *symbol)
{
	const char *linked = text_of(die, DW_AT_linkage_name);
	const char *name = text_of(die, DW_AT_name);

	if (linked && RS_BEGINS(linked, "_Z", "_R")) {
		RS_AUTO_FREE char *demangled = rs_source_name(linked);

		return shortened(types, demangled);
	}
	if (!name || strstr(symbol, name))
		return symbol;
	return shortened(types, rs_types_text(types, "%s%s", rs_die_qualifier(types, die), name));
}

static const char *path_of(struct rs_types *types, Dwarf_Die *unit, const char *file)
{
	const char *folder = text_of(unit, DW_AT_comp_dir);

	if (!file)
		return "";
	return *file != '/' && folder && *folder == '/'
		       ? rs_types_text(types, "%s/%s", folder,
				       file + (RS_BEGINS(file, "./") ? 2 : 0))
		       : rs_types_text(types, "%s", file);
}

static bool takes_size(Dwarf_Die *function)
{
	Dwarf_Die declared = *function;
	Dwarf_Die parameter;
	Dwarf_Die type;

	rs_die_follow(&declared, DW_AT_abstract_origin, &declared);
	for (RS_EACH_CHILD(parameter, &declared))
		if (dwarf_tag(&parameter) == DW_TAG_formal_parameter &&
		    rs_die_follow(&parameter, DW_AT_type, &type) &&
		    (dwarf_tag(&type) != DW_TAG_const_type ||
		     rs_die_follow(&type, DW_AT_type, &type)) &&
		    dwarf_tag(&type) == DW_TAG_typedef && dwarf_diename(&type) &&
		    strcasestr(dwarf_diename(&type), "size"))
			return true;
	return false;
}

/* A unit that has only lines tells of no types at all, and C++ does not mark its prototypes. */
static bool is_typed(Dwarf_Die *function)
{
	Dwarf_Attribute prototyped;
	Dwarf_Die unit;
	Dwarf_Die child;
	int left = MOST_UNTYPED;

	if (dwarf_attr_integrate(function, DW_AT_prototyped, &prototyped))
		return true;
	if (!dwarf_diecu(function, &unit, NULL, NULL))
		return false;
	for (RS_EACH_CHILD(child, &unit))
		if (left-- == 0 || dwarf_hasattr(&child, DW_AT_type) ||
		    dwarf_hasattr(&child, DW_AT_byte_size))
			return left >= 0;
	return false;
}

static void read_signature(Dwarf_Die *function, struct rs_source_line *line)
{
	Dwarf_Die type;

	if (!rs_die_follow(function, DW_AT_type, &type)) {
		line->gives_no_memory = is_typed(function);
		return;
	}
	if (dwarf_peel_type(&type, &type) != 0 || dwarf_tag(&type) != DW_TAG_pointer_type)
		return;
	if (!rs_die_follow(&type, DW_AT_type, &type))
		line->gives_memory = takes_size(function);
	else if (dwarf_peel_type(&type, &type) == 0 && dwarf_tag(&type) != DW_TAG_base_type)
		line->gives_no_memory = !takes_size(function);
}

static struct rs_source_line line_at(struct rs_types *types, Dwarf_Die *unit, uint64_t in_file)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, in_file);
	int line = 0;
	int column = 0;

	if (!row)
		return (struct rs_source_line){ .file = "" };
	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	return (struct rs_source_line){ .file = path_of(types, unit,
							dwarf_linesrc(row, NULL, NULL)),
					.line = (uint32_t)line,
					.column = (uint32_t)column };
}

/* Where an inlined function was called. */
static struct rs_source_line line_of_call(struct rs_types *types, Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Files *files;
	const char *file =
		dwarf_hasattr(call, DW_AT_call_file) && dwarf_getsrcfiles(unit, &files, NULL) == 0
			? dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL)
			: NULL;

	return (struct rs_source_line){ .file = path_of(types, unit, file),
					.line = number_of(call, DW_AT_call_line),
					.column = number_of(call, DW_AT_call_column) };
}

static void read_lines(struct rs_types *types, struct rs_caller *caller, const char *symbol)
{
	uint64_t site = rs_caller_site(caller);
	Dwarf_Die blocks[DEEPEST_SCOPE];
	Dwarf_Die unit;

	if (!rs_die_of_unit(types, site, &unit))
		return;
	struct rs_source_line *line = caller->lines;

	*line = line_at(types, &unit, site - caller->module->bias);
	line->function = symbol;
	if (!rs_die_of_function(types, site, blocks))
		return;
	for (size_t i = rs_die_descend(blocks, DEEPEST_SCOPE, site - caller->module->bias);
	     i-- > 0;) {
		if (dwarf_tag(&blocks[i]) == DW_TAG_lexical_block)
			continue;
		line->function = function_name(types, &blocks[i], i == 0 ? symbol : "");
		read_signature(&blocks[i], line);
		if (i > 0) {
			*++line = line_of_call(types, &unit, &blocks[i]);
			caller->line_count++;
		}
	}
}

static void describe(struct rs_types *types, struct rs_caller *caller, bool recorded)
{
	struct rs_modules *modules = types->heap->subject->modules;
	const struct rs_code code = rs_modules_code(modules);
	struct rs_symbol symbol;

	caller->lines[0] = (struct rs_source_line){ .function = "", .file = "" };
	caller->module = rs_modules_find_code(modules, rs_caller_site(caller));
	if (!caller->module)
		return;
	/* A signal handler returns to the C library without having been called. */
	caller->stale = !caller->interrupted &&
			!rs_call_before(&code, caller->pc, &caller->callee) && !recorded &&
			!rs_returns_from_signal(&code, caller->pc) &&
			!rs_module_is_libc(caller->module);
	if (caller->stale) {
		caller->module = NULL;
		return;
	}
	if (rs_modules_symbol(modules, rs_caller_site(caller), &symbol))
		caller->lines[0].function = shortened(types, symbol.name);
	read_lines(types, caller, caller->lines[0].function);
}

static struct rs_caller *keep(struct rs_callers *callers, const void *key, size_t key_size,
			      const union draft *draft)
{
	return rs_map_add(&callers->known, key, key_size, draft,
			  sizeof draft->caller +
				  draft->caller.line_count * sizeof *draft->caller.lines);
}

struct rs_caller *rs_caller_at(struct rs_callers *callers, uint64_t pc, bool interrupted)
{
	uint64_t key = pc << 1 | interrupted;
	struct rs_caller *known = rs_map_find(&callers->known, &key, sizeof key);

	if (known)
		return known;
	union draft draft = { .caller = { .pc = pc, .interrupted = interrupted, .line_count = 1 } };

	describe(callers->types, &draft.caller, callers->recorded);
	return keep(callers, &key, sizeof key, &draft);
}

struct rs_caller *rs_caller_interpreted(struct rs_callers *callers, const struct rs_call *call)
{
	const char *function = rs_types_text(callers->types, "%s", call->function);
	const char *file = rs_types_text(callers->types, "%s", call->file);
	const uint64_t key[] = { (uintptr_t)function, (uintptr_t)file, call->line };
	struct rs_caller *known = rs_map_find(&callers->known, key, sizeof key);

	if (known)
		return known;
	union draft draft = { .caller.line_count = 1 };

	draft.caller.lines[0] =
		(struct rs_source_line){ .function = function, .file = file, .line = call->line };
	return keep(callers, key, sizeof key, &draft);
}
