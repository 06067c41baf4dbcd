#include "libheap/types/layouts.h"

#include <inttypes.h>
#include <stdio.h>

enum {
	DEEPEST = 96, /* nesting of types; corrupt DWARF could have no end */
	MOST_DIMENSIONS = 8
};

#define LARGEST (UINT64_C(1) << 47)

/* What tells apart the layouts that have one DIE, or one other layout, for a key. */
enum variant {
	AS_DESCRIBED,
	AS_ADDRESS,
	AS_POINTEE,
	AS_MADE_UP
};

static struct rs_layout_of_type *find(struct rs_types *types, const void *origin, uint64_t variant)
{
	const uint64_t key[] = { (uintptr_t)origin, variant };

	return rs_map_find(&types->layouts, key, sizeof key);
}

static void mix(struct rs_layout_of_type *layout, uint64_t number, const char *text)
{
	layout->fingerprint =
		(layout->fingerprint * 31 + number) * 31 + rs_map_hash(text, strlen(text));
}

static struct rs_layout_of_type *keep(struct rs_types *types, const void *origin, uint64_t variant,
				      struct rs_layout_of_type model)
{
	const uint64_t key[] = { (uintptr_t)origin, variant };

	model.qualified = model.qualified ? model.qualified : model.name;
	model.align = rs_max(model.align, 1);
	model.weight = 1;
	mix(&model, model.size, "");
	struct rs_layout_of_type *layout =
		rs_map_add(&types->layouts, key, sizeof key, &model, sizeof model);

	types->failed |= !layout;
	return layout;
}

struct rs_layout_of_type *rs_layout_invent(struct rs_types *types, struct rs_layout_of_type model)
{
	return keep(types, NULL, AS_MADE_UP + rs_map_count(&types->layouts), model);
}

struct rs_layout_of_type *rs_layout_pointer_to(struct rs_types *types,
					       struct rs_layout_of_type *pointee)
{
	struct rs_layout_of_type *known = find(types, pointee, AS_POINTEE);

	return known ? known
		     : keep(types, pointee, AS_POINTEE,
			    (struct rs_layout_of_type){
				    .name = rs_types_text(types, "%s *",
							  pointee ? pointee->name : "void"),
				    .language = pointee ? pointee->language : -1,
				    .form = RS_FORM_POINTER,
				    .size = RS_WORD,
				    .align = RS_WORD,
				    .element = pointee,
				    .has_pointers = true });
}

struct rs_layout_of_type *rs_layout_storage(struct rs_types *types, const char *what,
					    struct rs_layout_of_type *element)
{
	if (!element || element->size == 0)
		return NULL;
	return rs_layout_invent(types,
				(struct rs_layout_of_type){
					.name = rs_types_text(types, "%s<%s>", what, element->name),
					.language = element->language,
					.form = RS_FORM_ARRAY,
					.element = element,
					.role = RS_ROLE_STORAGE,
					.entry_name = element->name });
}

void rs_layout_add(struct rs_types *types, struct rs_layout_of_type *layout,
		   struct rs_member member)
{
	const struct rs_layout_of_type *inner = member.layout;

	/* Members that overlap, level upon level, would make a walk take for ever. */
	if (!inner || inner == layout || member.offset > layout->size ||
	    (member.bit_size == 0 && inner->size > layout->size - member.offset) ||
	    (member.bit_size != 0 && inner->form != RS_FORM_NUMBER &&
	     inner->form != RS_FORM_ENUM) ||
	    layout->weight + inner->weight > DEEPEST * (layout->size + 16)) {
		layout->partial = layout->nontrivial = true;
		layout->inert = false;
		return;
	}
	if (!rs_array_reserve(layout, layout->count + 1)) {
		types->failed = true;
		return;
	}
	size_t index = layout->count++;

	for (; index > 0 && layout->at[index - 1].offset > member.offset; index--)
		layout->at[index] = layout->at[index - 1];
	layout->at[index] = member;
	layout->weight += inner->weight;
	layout->align = rs_max(layout->align, inner->align);
	layout->has_pointers |= inner->has_pointers;
	layout->inert &= inner->inert;
	layout->nontrivial |= inner->nontrivial;
	mix(layout, member.offset + inner->fingerprint, member.name);
}

static bool is_c(int language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

/* gcc gives a lambda's class no name but a call operator, and clang not always that. */
static bool is_closure(Dwarf_Die *type)
{
	Dwarf_Die child;

	for (RS_EACH_CHILD(child, type)) {
		const char *name = dwarf_diename(&child);

		if (name && (RS_BEGINS(name, "operator()") || strstr(name, "<lambda")))
			return true;
	}
	return dwarf_tag(type) == DW_TAG_class_type;
}

/* `written` is the type as it was referred to: an anonymous struct goes by its typedef. */
static void spell(struct rs_types *types, Dwarf_Die *written, struct rs_layout_of_type *layout)
{
	Dwarf_Die type = layout->die;
	int tag = dwarf_tag(&type);
	const char *found = NULL;
	char name[1024];
	int stars = 0;

	if (!dwarf_diename(&type) && tag != DW_TAG_pointer_type)
		type = *written;
	for (int step = 0; step < DEEPEST && !(found = dwarf_diename(&type)); step++) {
		stars += dwarf_tag(&type) == DW_TAG_pointer_type;
		if (dwarf_tag(&type) == DW_TAG_subroutine_type) {
			found = "function";
			break;
		}
		if (!rs_die_follow(&type, DW_AT_type, &type))
			break;
	}
	const char *qualifier = is_c(layout->language) ? "" : rs_die_qualifier(types, &type);
	int length = (int)rs_max(strlen(qualifier), 2) - 2;

	layout->closure = !found && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
			  is_closure(&layout->die);
	layout->qualified = layout->closure ? rs_types_text(types, "closure%s%.*s",
							    length ? " in " : "", length, qualifier)
					    : rs_types_text(types, "%s%s%.*s", qualifier,
							    found   ? found
							    : stars ? "void"
								    : "unnamed struct",
							    stars ? stars + 1 : 0, " ********");
	snprintf(name, sizeof name, "%s", layout->qualified);
	rs_cxx_shorten(name);
	layout->name = layout->language == DW_LANG_Rust && found && !stars
			       ? rs_rust_name(types, qualifier, found)
			       : rs_types_text(types, "%s", name);
}

static void place_bits(Dwarf_Die *die, struct rs_member *member)
{
	uint64_t size = 0;
	uint64_t from_top;
	uint64_t bit = 0;

	if (!rs_die_number(die, DW_AT_bit_size, &size) || !member->layout)
		return;
	if (!rs_die_number(die, DW_AT_data_bit_offset, &bit) &&
	    rs_die_number(die, DW_AT_bit_offset, &from_top))
		bit = member->layout->size * 8 - from_top - size;
	member->offset += bit / 8;
	member->bit_offset = bit % 8;
	member->bit_size = (uint32_t)rs_min(size, 64);
}

/* NOLINTBEGIN(misc-no-recursion): rs_layout_of() goes no deeper than DEEPEST */
static struct rs_layout_of_type *layout_of_type_of(struct rs_types *types, Dwarf_Die *die)
{
	Dwarf_Die type;

	return rs_die_follow(die, DW_AT_type, &type) ? rs_layout_of(types, &type) : NULL;
}

static void add_member(struct rs_types *types, struct rs_layout_of_type *layout, Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);
	struct rs_member member = { .name = name ? name : "",
				    .layout = layout_of_type_of(types, die) };
	bool vptr = RS_BEGINS(member.name, "_vptr");

	/* Only the vtable knows where a virtual base lies. */
	if (dwarf_hasattr(die, DW_AT_data_member_location) &&
	    !rs_die_number(die, DW_AT_data_member_location, &member.offset))
		member.layout = NULL;
	place_bits(die, &member);
	if (layout->closure && RS_BEGINS(member.name, "__"))
		member.name += 2;
	member.internal =
		vptr || (member.name[0] == '_' && (RS_BEGINS(layout->qualified, "std::") ||
						   RS_BEGINS(layout->qualified, "__gnu_cxx::")));
	layout->polymorphic |= vptr || (dwarf_tag(die) == DW_TAG_inheritance &&
					(!member.layout || member.layout->polymorphic));
	layout->nontrivial |= vptr;
	rs_layout_add(types, layout, member);
}

/* A struct within a Rust type is a variant of an enum, and a walk visits one of those. */
static void weigh_variant(struct rs_layout_of_type *layout, const struct rs_layout_of_type *variant)
{
	if (variant && variant->form == RS_FORM_STRUCT) {
		layout->weight = rs_max(layout->weight, variant->weight + 1);
		mix(layout, variant->fingerprint, "");
	}
}

static void fill_members(struct rs_types *types, struct rs_layout_of_type *layout)
{
	uint64_t convention = 0;
	Dwarf_Die child;

	rs_die_number(&layout->die, DW_AT_calling_convention, &convention);
	layout->nontrivial = convention == DW_CC_pass_by_reference;
	layout->inert = true;
	for (RS_EACH_CHILD(child, &layout->die)) {
		int tag = dwarf_tag(&child);
		const char *name;

		if ((tag == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration)) ||
		    tag == DW_TAG_inheritance)
			add_member(types, layout, &child);
		else if (tag == DW_TAG_variant_part)
			layout->partial = true;
		else if (tag == DW_TAG_structure_type && layout->language == DW_LANG_Rust)
			weigh_variant(layout, rs_layout_of(types, &child));
		else if (tag == DW_TAG_subprogram && convention == 0 &&
			 (name = dwarf_diename(&child)) && name[0] == '~')
			layout->nontrivial |= !dwarf_hasattr(&child, DW_AT_artificial) &&
					      !dwarf_hasattr(&child, DW_AT_defaulted);
	}
	/* One without members stands for bytes that are someone else's business. */
	layout->inert &= !layout->partial && (layout->count > 0 || layout->size < RS_WORD);
	layout->partial |= layout->count == 0;
}

static void fill_array(struct rs_layout_of_type *array, struct rs_layout_of_type *element,
		       uint64_t length)
{
	if (!element || element->size == 0 || length > LARGEST / element->size)
		return;
	array->form = RS_FORM_ARRAY;
	array->element = element;
	array->length = length;
	array->size = length * element->size;
	array->align = element->align;
	array->weight = 1 + length * element->weight;
	array->has_pointers = element->has_pointers;
	array->nontrivial = element->nontrivial;
	/* Bytes may be a pool, or room for any object. */
	array->inert = element->inert && length > 0 && (element->size > 1 || length < RS_WORD);
	mix(array, length + element->fingerprint, "");
}

static void fill_dimensions(struct rs_types *types, struct rs_layout_of_type *layout)
{
	struct rs_layout_of_type *element = layout_of_type_of(types, &layout->die);
	uint64_t lengths[MOST_DIMENSIONS] = { 0 };
	size_t count = 0;
	Dwarf_Die child;

	for (RS_EACH_CHILD(child, &layout->die)) {
		if (count == MOST_DIMENSIONS)
			return;
		if (!rs_die_number(&child, DW_AT_count, &lengths[count]) &&
		    rs_die_number(&child, DW_AT_upper_bound, &lengths[count]))
			lengths[count]++;
		count++;
	}
	while (element && count-- > 1) {
		struct rs_layout_of_type *row = rs_layout_invent(
			types, (struct rs_layout_of_type){ .name = element->name,
							   .language = layout->language });

		if (row)
			fill_array(row, element, lengths[count]);
		element = row;
	}
	fill_array(layout, element, lengths[0]);
	if (layout->form == RS_FORM_ARRAY && layout->length > 0)
		layout->name = rs_types_text(types,
					     layout->language == DW_LANG_Rust ? "[%s; %" PRIu64 "]"
									      : "%s[%" PRIu64 "]",
					     layout->name, lengths[0]);
}

static bool may_be_of(struct rs_layout_of_type *layout, const struct rs_kind *kind)
{
	if (!RS_BEGINS(layout->qualified, kind->prefix))
		return false;
	const char *name = dwarf_diename(&layout->die);
	const char *arguments = strchr(kind->prefix, '<');

	/* The name of a class within a template begins as the template's does. */
	return (!arguments ||
		(name &&
		 strlen(layout->qualified) - rs_min(strlen(name), strlen(layout->qualified)) <=
			 (size_t)(arguments - kind->prefix))) &&
	       (kind->size == 0 || kind->size == layout->size ||
		dwarf_hasattr(&layout->die, DW_AT_declaration));
}

/* A kind asks for other layouts, which may have this one's holder as a part. So it waits until
 * that is complete, and the holder is told beforehand that there may be pointers. */
static void await_kind(struct rs_types *types, struct rs_layout_of_type *layout)
{
	bool any = false;

	for (const struct rs_kind *const *table = types->kinds; *table; table++) {
		for (const struct rs_kind *kind = *table; kind->prefix; kind++) {
			if (!may_be_of(layout, kind))
				continue;
			any = true;
			if (kind->size != 0 && layout->size == 0)
				layout->size = kind->size, layout->align = RS_WORD;
			layout->has_pointers |= kind->prefix[0] || layout->partial;
			layout->inert &= !layout->has_pointers;
		}
	}
	types->failed |= any && !rs_array_push(&types->unadopted, layout);
}

static void adopt(struct rs_types *types, struct rs_layout_of_type *layout)
{
	for (const struct rs_kind *const *table = types->kinds; *table; table++)
		for (layout->kind = *table; layout->kind->prefix; layout->kind++)
			if (may_be_of(layout, layout->kind) &&
			    (!layout->kind->adopt || layout->kind->adopt(types, layout))) {
				layout->has_pointers = true;
				layout->inert = false;
				return;
			}
	layout->kind = NULL;
}

/* Parts come before their holders. */
static void adopt_from(struct rs_types *types, size_t first)
{
	if (types->layout_depth > 0 || types->adoption_depth == DEEPEST)
		return;
	types->adoption_depth++;
	for (size_t i = first; i < types->unadopted.count; i++)
		adopt(types, types->unadopted.at[i]);
	types->unadopted.count = first;
	types->adoption_depth--;
}

static void fill(struct rs_types *types, struct rs_layout_of_type *layout)
{
	int tag = dwarf_tag(&layout->die);
	uint64_t align;

	switch (tag) {
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		layout->form = RS_FORM_POINTER;
		layout->size = layout->align = RS_WORD;
		layout->has_pointers = true;
		/* These are Rust's `void *`. */
		layout->pointee_pending = !RS_BEGINS(layout->qualified, "*const u8", "*mut u8");
		break;
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
		layout->form = tag == DW_TAG_base_type ? RS_FORM_NUMBER : RS_FORM_ENUM;
		layout->align = rs_max(layout->size & -layout->size, 1);
		layout->inert = true;
		rs_die_number(&layout->die, DW_AT_encoding, &layout->encoding);
		break;
	case DW_TAG_array_type:
		fill_dimensions(types, layout);
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:

		fill_members(types, layout);
		layout->form = tag == DW_TAG_union_type ? RS_FORM_UNION : RS_FORM_STRUCT;
		if (rs_die_number(&layout->die, DW_AT_alignment, &align) && align > 0 &&
		    align <= RS_PAGE)
			layout->align = align & -align;
		await_kind(types, layout);
		break;
	default:
		break;
	}
}

/* An integer such as uintptr_t, which is made to hold a pointer. */
static bool is_address(Dwarf_Die type)
{
	for (int step = 0; step < DEEPEST && dwarf_tag(&type) != DW_TAG_base_type; step++) {
		const char *name = dwarf_diename(&type);

		if (name && (strcasestr(name, "intptr") || strcasestr(name, "addr")))
			return true;
		if (!rs_die_follow(&type, DW_AT_type, &type))
			break;
	}
	return false;
}

struct rs_layout_of_type *rs_layout_of(struct rs_types *types, Dwarf_Die *type)
{
	struct rs_layout_of_type model = { 0 };
	Dwarf_Die unit;

	if (types->layout_depth == DEEPEST || dwarf_peel_type(type, &model.die) != 0)
		return NULL;
	rs_die_follow(&model.die, DW_AT_signature, &model.die);
	enum variant variant = dwarf_tag(&model.die) == DW_TAG_base_type && is_address(*type)
				       ? AS_ADDRESS
				       : AS_DESCRIBED;

	if (dwarf_hasattr(&model.die, DW_AT_declaration))
		rs_die_definition(types, &model.die, &model.die);
	struct rs_layout_of_type *layout = find(types, model.die.addr, variant);

	if (!layout) {
		model.language = dwarf_srclang(dwarf_diecu(&model.die, &unit, NULL, NULL));
		if (!rs_die_number(&model.die, DW_AT_byte_size, &model.size) ||
		    model.size > LARGEST)
			model.size = 0;
		spell(types, type, &model);
		if (!(layout = keep(types, model.die.addr, variant, model)))
			return NULL;
		size_t waiting = types->unadopted.count;

		types->layout_depth++;
		fill(types, layout);
		types->layout_depth--;
		layout->inert &= variant != AS_ADDRESS;
		adopt_from(types, waiting);
	}
	/* A kind may know what is only declared. */
	return layout->size == 0 && layout->form != RS_FORM_ARRAY &&
			       !dwarf_hasattr(&layout->die, DW_AT_byte_size)
		       ? NULL
		       : layout;
}

struct rs_layout_of_type *rs_layout_find(const struct rs_layout_of_type *layout, const char *name,
					 uint64_t *offset)
{
	for (size_t i = 0; layout && i < layout->count; i++) {
		if (strcmp(layout->at[i].name, name) == 0) {
			*offset += layout->at[i].offset;
			return layout->at[i].layout;
		}
	}
	for (size_t i = 0; layout && i < layout->count; i++) {
		const struct rs_member *member = &layout->at[i];
		struct rs_layout_of_type *found =
			(member->internal || !member->name[0]) &&
					member->layout->weight < layout->weight
				? rs_layout_find(member->layout, name, offset)
				: NULL;

		if (found) {
			*offset += member->offset;
			return found;
		}
	}
	return NULL;
}
/* NOLINTEND(misc-no-recursion) */

struct rs_layout_of_type *rs_layout_pointee(struct rs_types *types,
					    struct rs_layout_of_type *pointer)
{
	if (pointer->pointee_pending)
		pointer->element = layout_of_type_of(types, &pointer->die);
	pointer->pointee_pending = false;
	return pointer->element;
}

static struct rs_layout_of_type *typedef_in(struct rs_types *types, Dwarf_Die *type,
					    const char *name)
{
	Dwarf_Die child;

	for (RS_EACH_CHILD(child, type)) {
		const char *own = dwarf_diename(&child);

		if (dwarf_tag(&child) == DW_TAG_typedef && own && strcmp(own, name) == 0)
			return rs_layout_of(types, &child);
	}
	return NULL;
}

struct rs_layout_of_type *rs_layout_argument(struct rs_types *types, Dwarf_Die *type, int index)
{
	Dwarf_Die child;
	int count = 0;

	for (RS_EACH_CHILD(child, type))
		if (dwarf_tag(&child) == DW_TAG_template_type_parameter && count++ == index)
			return layout_of_type_of(types, &child);
	if (count > 0 || index > 1)
		return NULL;
	/* gcc leaves them out if the template was first declared without their names. */
	struct rs_layout_of_type *value = typedef_in(types, type, "value_type");
	struct rs_layout_of_type *key = typedef_in(types, type, "key_type");
	uint64_t offset = 0;

	return index == 1 ? rs_layout_find(value, "second", &offset) : key ? key : value;
}

/* Of several that overlap, as an empty base does, the one with pointers. */
static const struct rs_member *member_at(const struct rs_layout_of_type *layout, uint64_t offset)
{
	const struct rs_member *found = NULL;

	for (size_t i = 0; i < layout->count && layout->at[i].offset <= offset; i++) {
		const struct rs_layout_of_type *inner = layout->at[i].layout;

		if ((offset - layout->at[i].offset < inner->size ||
		     (inner->form == RS_FORM_ARRAY && inner->length <= 1 &&
		      i + 1 == layout->count)) &&
		    (!found || !found->layout->has_pointers))
			found = &layout->at[i];
	}
	return found;
}

/* The only one of its contents that may have a pointer there. */
static const struct rs_member *content_at(const struct rs_layout_of_type *layout, uint64_t offset)
{
	const struct rs_member *found = NULL;

	for (size_t i = 0; i < layout->contents.count; i++) {
		const struct rs_member *content = &layout->contents.at[i];
		const struct rs_layout_of_type *inner = content->layout;
		uint64_t at = offset - content->offset;

		if (offset < content->offset ||
		    (at >= inner->size && !(inner->form == RS_FORM_ARRAY && inner->length == 0)))
			continue;
		const struct rs_member *member = member_at(inner, at);

		if (inner->count > 0 ? !member || !member->layout->has_pointers
				     : !inner->has_pointers)
			continue;
		if (found)
			return NULL;
		found = content;
	}
	return found;
}

void rs_layout_member(const struct rs_layout_of_type *layout, bool array, uint64_t offset,
		      char *name, size_t size)
{
	size_t length = 0;

	name[0] = '\0';
	for (int depth = 0; depth < DEEPEST && length < size; depth++, array = false) {
		const struct rs_member *member =
			layout->contents.count > 0       ? content_at(layout, offset)
			: layout->form == RS_FORM_STRUCT ? member_at(layout, offset)
							 : NULL;

		if (array || (layout->form == RS_FORM_ARRAY && layout->contents.count == 0)) {
			layout = array ? layout : layout->element;
			length += (size_t)snprintf(name + length, size - length, "[%" PRIu64 "]",
						   offset / layout->size);
			offset %= layout->size;
		} else if (member) {
			if (member->name[0] && !member->internal)
				length += (size_t)snprintf(name + length, size - length, "%s%s",
							   length ? "." : "", member->name);
			offset -= member->offset;
			layout = member->layout;
		} else {
			return;
		}
	}
}
