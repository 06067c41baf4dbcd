#include "libheap/types/layouts.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
	DEEPEST = 48 /* nesting of members; corrupt DWARF could have no end */
};

struct definition {
	Dwarf_Die die;
	bool ambiguous;
};

void rs_layouts_learn(struct rs_types *types, Dwarf_Die *definition)
{
	const char *name = dwarf_diename(definition);
	struct definition fresh = { *definition, false };
	struct definition *known =
		name ? rs_map_find(&types->definitions, name, strlen(name)) : NULL;

	if (known)
		known->ambiguous |= dwarf_bytesize(&known->die) != dwarf_bytesize(definition);
	else if (name)
		types->failed |=
			!rs_map_add(&types->definitions, name, strlen(name), &fresh, sizeof fresh);
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) != NULL;
}

/* Gives the layout with this key, and whether it is new. */
__attribute__((format(printf, 5, 6))) static bool make(struct rs_types *types, const void *die,
						       const void *variant,
						       struct rs_layout_of_type **layout,
						       const char *format, ...)
{
	const void *key[] = { die, variant };
	struct rs_layout_of_type fresh = { 0 };
	va_list arguments;

	*layout = rs_map_find(&types->layouts, key, sizeof key);
	if (*layout)
		return false;
	va_start(arguments, format);
	int length = vasprintf(&fresh.name, format, arguments);

	va_end(arguments);
	if (length >= 0) {
		rs_cxx_shorten(fresh.name);
		*layout = rs_map_add(&types->layouts, key, sizeof key, &fresh, sizeof fresh);
		if (!*layout)
			free(fresh.name);
	}
	types->failed |= !*layout;
	return *layout != NULL;
}

static void add_member(struct rs_layout_of_type *layout, struct rs_member member)
{
	if (member.layout && member.layout->has_pointers && member.layout->size > 0 &&
	    rs_array_push(layout, member))
		layout->has_pointers = true;
}

static struct rs_layout_of_type *pointer_to(struct rs_types *types,
					    struct rs_layout_of_type *pointee)
{
	struct rs_layout_of_type *pointer = NULL;

	if (pointee && make(types, pointee, NULL, &pointer, "%s *", pointee->name)) {
		pointer->size = sizeof(uint64_t);
		pointer->is_pointer = pointer->has_pointers = true;
		pointer->pointee = pointee;
	}
	return pointer;
}

/* libstdc++ links its nodes by a base class, and only a template's argument says what follows. */
static const struct container {
	const char *class_name;
	const char *node_name;
	int value_argument;
	uint64_t value_at;
	struct {
		uint64_t offset;
		const char *name;
	} head, links[2];
} containers[] = {
	{ "_Rb_tree<",
	  "std::map node",
	  1,
	  32,
	  { 16, "root" },
	  { { 16, "left" }, { 24, "right" } } },
	{ "_List_base<", "std::list node", 0, 16, { 0, "first" }, { { 0, "next" } } },
	{ "_Hashtable<", "std::unordered_map node", 1, 8, { 16, "first" }, { { 0, "next" } } },
};

/* NOLINTBEGIN(misc-no-recursion): rs_layout_of() goes no deeper than DEEPEST */
static bool add_container(struct rs_types *types, Dwarf_Die *type, struct rs_layout_of_type *layout)
{
	const struct container *kind = containers;
	struct rs_layout_of_type *value = NULL;
	struct rs_layout_of_type *node;
	Dwarf_Die child;
	Dwarf_Die argument;
	int index = 0;

	while (!RS_BEGINS(layout->name, kind->class_name))
		if (++kind == containers + RS_COUNT(containers))
			return false;
	for (int end = dwarf_child(type, &child); end == 0; end = dwarf_siblingof(&child, &child))
		if (dwarf_tag(&child) == DW_TAG_template_type_parameter &&
		    index++ == kind->value_argument && type_of(&child, &argument))
			value = rs_layout_of(types, &argument);
	if (!value)
		return true;
	if (make(types, value, kind, &node, "%s<%s>", kind->node_name, value->name)) {
		node->size = kind->value_at + value->size;
		for (size_t i = 0; i < RS_COUNT(kind->links) && kind->links[i].name; i++)
			add_member(node, (struct rs_member){ kind->links[i].offset, 1,
							     kind->links[i].name,
							     pointer_to(types, node) });
		add_member(node, (struct rs_member){ kind->value_at, 1, "value", value });
	}
	add_member(layout, (struct rs_member){ kind->head.offset, 1, kind->head.name,
					       pointer_to(types, node) });
	return true;
}

static void add_members(struct rs_types *types, Dwarf_Die *type, struct rs_layout_of_type *layout)
{
	Dwarf_Attribute attribute;
	Dwarf_Die child;
	Dwarf_Die member_type;
	Dwarf_Word offset;

	for (int end = dwarf_child(type, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
		const char *name = dwarf_diename(&child);

		if ((dwarf_tag(&child) == DW_TAG_member ||
		     dwarf_tag(&child) == DW_TAG_inheritance) &&
		    type_of(&child, &member_type) &&
		    dwarf_formudata(dwarf_attr(&child, DW_AT_data_member_location, &attribute),
				    &offset) == 0)
			add_member(layout, (struct rs_member){ offset, 1, name ? name : "",
							       rs_layout_of(types, &member_type) });
	}
}

static void fill(struct rs_types *types, Dwarf_Die *type, struct rs_layout_of_type *layout)
{
	Dwarf_Word size = 0;
	Dwarf_Die inner;
	int tag = dwarf_tag(type);

	dwarf_aggregate_size(type, &size);
	layout->size = size;
	if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type) {
		layout->size = sizeof(uint64_t);
		layout->is_pointer = layout->has_pointers = true;
		layout->has_pointee = type_of(type, &layout->pointee_die);
	} else if (tag == DW_TAG_array_type && type_of(type, &inner)) {
		struct rs_layout_of_type *element = rs_layout_of(types, &inner);

		if (element && element->size > 0) {
			/* A flexible member has no size; one element's keeps it in its struct. */
			layout->size = rs_max(size, element->size);
			add_member(layout,
				   (struct rs_member){ 0, size ? size / element->size : UINT64_MAX,
						       "", element });
		}
	} else if ((tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
		   !add_container(types, type, layout)) {
		add_members(types, type, layout);
	}
}

static void spell(Dwarf_Die type, char *name, size_t size)
{
	const char *found = NULL;
	int stars = 0;

	for (int step = 0; step < DEEPEST && !(found = dwarf_diename(&type)); step++) {
		stars += dwarf_tag(&type) == DW_TAG_pointer_type;
		if (!type_of(&type, &type))
			break;
	}
	snprintf(name, size, "%s%.*s",
		 found   ? found
		 : stars ? "void"
			 : "unnamed struct",
		 stars ? stars + 1 : 0, " ********");
}

struct rs_layout_of_type *rs_layout_of(struct rs_types *types, Dwarf_Die *type)
{
	struct rs_layout_of_type *layout;
	char name[1024];
	Dwarf_Die plain;

	if (types->layout_depth == DEEPEST || dwarf_peel_type(type, &plain) != 0)
		return NULL;
	if (dwarf_hasattr(&plain, DW_AT_declaration)) {
		const char *declared = dwarf_diename(&plain);
		const struct definition *known =
			declared ? rs_map_find(&types->definitions, declared, strlen(declared))
				 : NULL;

		if (!known || known->ambiguous)
			return NULL;
		plain = known->die;
	}
	/* An anonymous struct goes by its typedef. */
	spell(dwarf_diename(&plain) || dwarf_tag(&plain) == DW_TAG_pointer_type ? plain : *type,
	      name, sizeof name);
	if (make(types, plain.addr, NULL, &layout, "%s", name)) {
		types->layout_depth++;
		fill(types, &plain, layout);
		types->layout_depth--;
	}
	return layout;
}
/* NOLINTEND(misc-no-recursion) */

struct rs_layout_of_type *rs_layout_pointee(struct rs_types *types,
					    struct rs_layout_of_type *pointer)
{
	if (pointer->has_pointee)
		pointer->pointee = rs_layout_of(types, &pointer->pointee_die);
	pointer->has_pointee = false;
	return pointer->pointee;
}

void rs_layout_member(const struct rs_layout_of_type *layout, bool array, uint64_t offset,
		      char *name, size_t size)
{
	struct rs_member whole = { .count = array || offset >= layout->size ? UINT64_MAX : 1,
				   .name = "",
				   .layout = (struct rs_layout_of_type *)layout };
	const struct rs_member *member = &whole;
	size_t length = 0;

	name[0] = '\0';
	for (int depth = 0; member && member->layout->size > 0 && depth < DEEPEST && length < size;
	     depth++) {
		layout = member->layout;
		offset -= member->offset;
		/* The library's own members say nothing to its users. */
		if (member->name[0] && strncmp(member->name, "_M_", 3) != 0)
			length += (size_t)snprintf(name + length, size - length, "%s%s",
						   length ? "." : "", member->name);
		if (member->count > 1 && length < size)
			length += (size_t)snprintf(name + length, size - length, "[%" PRIu64 "]",
						   offset / layout->size);
		offset %= layout->size;
		member = NULL;
		for (const struct rs_member *inner = layout->at;
		     inner && inner < layout->at + layout->count; inner++)
			if (offset >= inner->offset &&
			    (offset - inner->offset) / inner->layout->size < inner->count)
				member = inner;
	}
}
