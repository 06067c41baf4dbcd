/* The class of an object, by its vtable in the Itanium ABI. */
#include <libiberty/demangle.h>

#include "libheap/types/layouts.h"

enum {
	MOST_REMEMBERED = 1 << 18,
	SEARCHED_FUNCTIONS = 64
};

static bool read_word(struct rs_modules *modules, uint64_t address, uint64_t *word)
{
	return rs_modules_read(modules, address, word, sizeof *word) == sizeof *word;
}

/* Before a vtable stand the offset to the whole object and its type_info, whose second word is the
 * class's mangled name. Stripping removes neither. */
static char *name_by_rtti(struct rs_modules *modules, uint64_t vtable)
{
	char mangled[1024] = { 0 };
	uint64_t info;
	uint64_t info_vtable;
	uint64_t name;

	if (!read_word(modules, vtable - RS_WORD, &info) ||
	    !read_word(modules, info, &info_vtable) || !rs_modules_find(modules, info_vtable) ||
	    !read_word(modules, info + RS_WORD, &name) || !rs_modules_find(modules, name))
		return NULL;
	rs_modules_read(modules, name, mangled, sizeof mangled - 1);
	const char *text = mangled + (mangled[0] == '*'); /* marks a class local to its file */

	/* A class's name begins so. Any single letter would pass for a built-in type. */
	return text[0] && strchr("123456789NSZ", text[0]) ? cplus_demangle_v3(text, DMGL_TYPES)
							  : NULL;
}

static bool same_template(const char *a, const char *b)
{
	size_t length = strcspn(a, "<");

	return length == strcspn(b, "<") && strncmp(a, b, length) == 0;
}

/* A virtual function's DWARF lies in its class, which takes no search through all units. The
 * function may be inherited, or shared with another class, so the name must agree. DWARF spells
 * some arguments of templates in other ways, and then all that agree up to those must be one. */
static struct rs_layout_of_type *layout_of_class(struct rs_types *types, uint64_t vtable,
						 const char *name)
{
	struct rs_modules *modules = types->heap->subject->modules;
	struct rs_layout_of_type *similar = NULL;
	bool ambiguous = false;
	uint64_t function;
	Dwarf_Die die;

	for (uint64_t i = 0;
	     i < SEARCHED_FUNCTIONS && read_word(modules, vtable + i * RS_WORD, &function) &&
	     rs_modules_find(modules, function);
	     i++) {
		struct rs_layout_of_type *layout =
			rs_die_of_function(types, function, &die) && rs_die_scope(types, &die, &die)
				? rs_layout_of(types, &die)
				: NULL;
		RS_AUTO_FREE char *spelled = layout ? strdup(layout->qualified) : NULL;

		if (!spelled)
			continue;
		rs_cxx_shorten(spelled);
		if (strcmp(spelled, name) == 0)
			return layout;
		if (same_template(spelled, name)) {
			ambiguous |= similar && similar->fingerprint != layout->fingerprint;
			similar = layout;
		}
	}
	return ambiguous ? NULL : similar;
}

static const char *name_without_dwarf(struct rs_types *types, const char *name)
{
	if (!RS_BEGINS(name, "std::_Sp_counted_ptr_inplace<") &&
	    !RS_BEGINS(name, "std::__shared_ptr_emplace<"))
		return name;
	const char *object = strchr(name, '<') + 1;

	return rs_types_text(types, "%.*s (make_shared)",
			     (int)(rs_cxx_argument_end(object) - object), object);
}

static const struct rs_type *class_of(struct rs_types *types, uint64_t vtable)
{
	static const char vtable_for[] = "vtable for ";
	struct rs_modules *modules = types->heap->subject->modules;
	struct rs_symbol symbol;
	uint64_t offset;

	if (!read_word(modules, vtable - 2 * RS_WORD, &offset) || offset != 0)
		return NULL;
	RS_AUTO_FREE char *name = name_by_rtti(modules, vtable);

	if (!name && rs_modules_symbol(modules, vtable, &symbol) &&
	    RS_BEGINS(symbol.name, vtable_for))
		name = strdup(symbol.name + strlen(vtable_for));
	if (!name)
		return NULL;
	rs_cxx_shorten(name);
	struct rs_layout_of_type *layout = layout_of_class(types, vtable, name);
	struct rs_type type = { .name = layout && layout->kind ? layout->name
							       : name_without_dwarf(types, name),
				.evidence = RS_BY_VTABLE,
				.layout = layout };

	if (RS_BEGINS(type.name, "std::_Sp_counted_ptr<", "std::_Sp_counted_deleter<",
		      "std::__shared_ptr_pointer<")) {
		const char *pointer = strchr(type.name, '<') + 1;
		const char *end = rs_cxx_argument_end(pointer);

		while (end > pointer && strchr(" *", end[-1]))
			end--;
		type.element = rs_types_text(types, "%.*s", (int)(end - pointer), pointer);
		type.name = rs_types_text(types, "std::shared_ptr control block<%s>", type.element);
		type.role = RS_ROLE_INDEX;
	}
	return rs_types_add(types, type);
}

const struct rs_type *rs_cxx_class(struct rs_types *types, uint64_t vtable)
{
	if (vtable % RS_WORD != 0 || rs_kind_of_word(types->heap, vtable) != 'm')
		return NULL;
	const struct rs_type *const *known = rs_map_find(&types->classes, &vtable, sizeof vtable);

	if (known)
		return *known;
	const struct rs_type *type = class_of(types, vtable);

	if (type || rs_map_count(&types->classes) < MOST_REMEMBERED)
		types->failed |= !rs_map_add(&types->classes, &vtable, sizeof vtable, &type,
					     sizeof(const struct rs_type *));
	return type;
}
