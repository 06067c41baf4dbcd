#include "libheap/runtimes/dotnet/classes.h"

#include <inttypes.h>

#include "libclr/assemblies.h"
#include "libclr/keepers.h"
#include "libclr/names.h"
#include "libclr/references.h"
#include "libheap/runtimes/dotnet/spelling.h"

/* Past these a reference is still an edge, but has no name. */
enum {
	DEEPEST_STRUCT = 12,
	MOST_ANCESTORS = 64,
	MOST_FIELDS = 1 << 12,
	MOST_FIELDS_IN_ALL = 1 << 22,
};

struct flattener {
	struct rs_dn *dn;
	struct rs_dn_class *class;
	uint64_t room; /* the size of an object or an element */
	uint32_t met;
};

static bool takes_more(struct flattener *flattener)
{
	return flattener->met++ < MOST_FIELDS && flattener->dn->field_count++ < MOST_FIELDS_IN_ALL;
}

static void add_field(struct flattener *flattener, struct rs_dn_field field)
{
	struct rs_dn_class *class = flattener->class;

	if (field.offset < flattener->room &&
	    (field.element == RS_ELEMENT_CLASS) == rs_ranges_hold(&class->references, field.offset))
		flattener->dn->clr->out_of_memory |= !rs_array_push(class, field);
}

static const struct rs_dn_fold *fold_of(struct rs_clr *clr, const struct rs_clr_type *type)
{
	const struct rs_clr_assembly *assembly = rs_clr_assembly(clr, type->module);
	char name[RS_METADATA_NAME_SIZE] = "";

	if (assembly)
		rs_metadata_type_name(&assembly->metadata, type->token, name, sizeof name);
	return rs_dn_fold_of(name);
}

static struct rs_dn_field field_in(struct rs_dn *dn, const struct rs_dn_field *outer,
				   const struct rs_dn_fold *fold, const char *name)
{
	const char *own = fold->renamed && strcmp(name, fold->renamed) == 0
				  ? fold->as
				  : rs_dn_text(dn, ".%s", name);
	struct rs_dn_field field = { .use = rs_dn_use_of(fold, name),
				     .step = rs_dn_text(dn, "%s%s", outer->step, own) };

	field.folded = field.use == RS_DN_ENTRY ? RS_DN_ENTRY_STEP
		       : field.use == RS_DN_KEY ? RS_DN_KEY_STEP
						: rs_dn_text(dn, "%s%s", outer->folded, own);
	if (field.use == RS_DN_PLAIN && fold->role != RS_DN_INNER)
		field.use = outer->use;
	return field;
}

/* Adds the fields that a type declares, as members of `outer`. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_STRUCT bounds it. */
static void flatten(struct flattener *flattener, uint64_t address, const struct rs_dn_field *outer,
		    int depth)
{
	struct rs_dn *dn = flattener->dn;
	RS_AUTO_FREE struct rs_clr_declarations declared = { 0 };
	struct rs_clr_type type;

	if (depth == DEEPEST_STRUCT || flattener->met >= MOST_FIELDS ||
	    !rs_clr_read_type(dn->clr, address, &type))
		return;
	const struct rs_dn_fold *fold = fold_of(dn->clr, &type);

	if (depth == 0 && flattener->class->role == RS_DN_OTHER)
		flattener->class->role = fold->role;
	rs_clr_list_fields(dn->clr, address, &declared);
	for (size_t i = 0; i < declared.count; i++) {
		const struct rs_clr_declared *it = &declared.at[i];

		if (it->storage != RS_CLR_IN_OBJECT || !takes_more(flattener))
			continue;
		struct rs_dn_field field =
			field_in(dn, outer, fold, rs_dn_field_name(dn, &type, it));

		field.offset = outer->offset + it->offset;
		field.element = it->element;
		if (it->element == RS_ELEMENT_VALUE_TYPE)
			flatten(flattener, rs_clr_struct_of(dn->clr, &dn->loaded, &type, it->token),
				&field, depth + 1);
		else
			add_field(flattener, field);
	}
}

static int compare_offsets(const void *left, const void *right)
{
	const struct rs_dn_field *a = left;
	const struct rs_dn_field *b = right;

	return a->offset != b->offset ? rs_compare(a->offset, b->offset) : strcmp(a->step, b->step);
}

static bool field_precedes(const void *item, uint64_t offset)
{
	return ((const struct rs_dn_field *)item)->offset < offset;
}

/* As the later elements of an inline array are, or the fields of a type that was emitted. */
static void add_nameless(struct flattener *flattener, const struct rs_dn_field *whole)
{
	struct rs_dn_class *class = flattener->class;
	size_t named = class->count;

	rs_array_sort(class, compare_offsets);
	for (size_t i = 0; i < class->references.count; i++) {
		struct rs_range run = class->references.at[i];

		for (uint64_t at = run.start; at < run.end && flattener->met < MOST_FIELDS;
		     at += RS_WORD) {
			size_t next =
				rs_bisect(class->at, named, sizeof *class->at, field_precedes, at);

			if ((next < named && class->at[next].offset == at) ||
			    !takes_more(flattener))
				continue;
			const char *step =
				rs_dn_text(flattener->dn, "%s.(+0x%" PRIx64 ")", whole->step, at);

			add_field(flattener, (struct rs_dn_field){ (uint32_t)at, RS_ELEMENT_CLASS,
								   whole->use, step, step });
		}
	}
	rs_array_sort(class, compare_offsets);
}

static void list_fields(struct rs_dn *dn, struct rs_dn_class *class, uint64_t address,
			const struct rs_clr_type *type)
{
	struct flattener flattener = { dn, class,
				       .room = class->is_array ? type->item_size
							       : type->base_size - RS_WORD };
	enum rs_element element =
		rs_clr_element_of(dn->clr, class->is_array ? type->element : address);
	struct rs_dn_field whole = { RS_WORD, element, RS_DN_PLAIN, "", "" };

	if (class->is_array)
		whole = (struct rs_dn_field){ 0, element, RS_DN_ENTRY, RS_DN_ENTRY_STEP,
					      RS_DN_ENTRY_STEP };
	class->scalar =
		element == RS_ELEMENT_CLASS || element == RS_ELEMENT_VALUE_TYPE ? 0 : element;
	if (class->is_array && element == RS_ELEMENT_VALUE_TYPE)
		flatten(&flattener, type->element, &whole, 1);
	else if (class->is_array)
		add_field(&flattener, whole);
	for (int i = 0; !class->is_array && address != 0 && i < MOST_ANCESTORS;
	     i++, address = rs_clr_get(dn->clr, address, RS_CLR_TYPE_PARENT))
		flatten(&flattener, address, &whole, 0);
	add_nameless(&flattener, &whole);
	for (size_t i = 0; i < class->count; i++) {
		const struct rs_dn_field *field = &class->at[i];

		class->has_pointers |=
			field->element == RS_ELEMENT_CLASS || rs_dn_is_address(field->element);
		if (strcmp(field->folded, RS_DN_KEY_STEP) == 0)
			class->key = field;
		if (field->use == RS_DN_HEIGHT)
			class->height = field;
	}
}

static void free_class(struct rs_dn_class *class)
{
	rs_ranges_free(&class->references);
	rs_array_free(class);
}

struct rs_dn_class *rs_dn_learn_class(struct rs_dn *dn, uint64_t address)
{
	struct rs_clr *clr = dn->clr;
	struct rs_dn_class *known = rs_map_find(&dn->classes, &address, sizeof address);
	struct rs_clr_type type;

	if (known || !rs_clr_read_type(clr, address, &type) || type.base_size <= 2 * RS_WORD ||
	    type.category == RS_CLR_INTERFACE)
		return known;
	const char *name = rs_clr_type_name(clr, address, false);
	struct rs_dn_class class = {
		.name = rs_dn_shorten(dn, name),
		.base_size = type.base_size,
		.item_size = type.item_size,
		.keeper = rs_clr_keeper_of_type(clr, address),
		.is_array = type.element != 0,
		.is_vector = type.category == RS_CLR_VECTOR,
		.is_string = address == rs_clr_variable(clr, RS_CLR_STRING_TYPE),
	};

	class.is_frameworks = rs_dn_is_frameworks(name) && !RS_BEGINS(class.name, "async ");
	if (rs_clr_list_references(clr, address, &type, &class.references)) {
		list_fields(dn, &class, address, &type);
		known = rs_map_add(&dn->classes, &address, sizeof address, &class, sizeof class);
		clr->out_of_memory |= !known;
	}
	if (!known)
		free_class(&class);
	return known;
}

struct rs_dn_class *rs_dn_class_of(const struct rs_dn *dn, uint64_t object)
{
	if (!rs_dn_is_object(dn->heap, object))
		return NULL;
	uint64_t address = rs_dn_type_word(dn->heap, object);

	return rs_map_find(&dn->classes, &address, sizeof address);
}

void rs_dn_free_classes(struct rs_dn *dn)
{
	for (struct rs_map_entry *entry = dn->classes.entries; entry; entry = entry->hh.next)
		free_class((struct rs_dn_class *)entry->value);
	rs_map_free(&dn->classes);
}
