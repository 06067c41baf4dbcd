/* Rust's counted pointers, and its wide ones: to a slice, or to a value whose vtable tells its
 * type. */
#include "libheap/types/rust.h"

enum {
	DEEPEST_TAIL = 8,
	COUNTS = 2 * RS_WORD
};

/* With the last strong pointer the value is dropped, though its bytes stay for the weak ones. */
static void walk_counted(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	if (rs_walk_word(walk, address) != 0)
		rs_walk_members(walk, site, address);
	else
		rs_walk_unused(walk, site,
			       (struct rs_range){ address, address + site->layout->size });
}

static const struct rs_kind counted = { "", NULL, walk_counted, NULL, 0 };

static bool adopt_weak(struct rs_types *types, struct rs_layout_of_type *layout)
{
	(void)types;
	return rs_layout_find(layout, "ptr", &layout->numbers[0]) != NULL;
}

/* It keeps a block only once no strong pointer does. */
static void walk_weak(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	uint64_t slot = address + site->layout->numbers[0];

	if (rs_walk_word(walk, rs_walk_word(walk, slot)) == 0)
		rs_walk_members(walk, site, address);
	else
		rs_walk_weak(walk, site, (struct rs_range){ slot, slot + RS_WORD });
}

/* ---- Wide pointers ---- */

enum {
	ADDRESS,
	METADATA /* a length, or a vtable */
};

/* A wide pointer's name ends with what it points to. */
static const char *pointee_name(const struct rs_layout_of_type *layout)
{
	static const char *const pointers[] = { "alloc::boxed::Box<", "&mut ", "&", "*const ",
						"*mut " };

	for (size_t i = 0; i < RS_COUNT(pointers); i++)
		if (RS_BEGINS(layout->qualified, pointers[i]))
			return layout->qualified + strlen(pointers[i]);
	return NULL;
}

static bool adopt_wide(struct rs_types *types, struct rs_layout_of_type *layout)
{
	const char *const *names = layout->kind->details;

	(void)types;
	if (layout->language != DW_LANG_Rust || layout->count != 2 || !pointee_name(layout))
		return false;
	layout->numbers[ADDRESS] = layout->numbers[METADATA] = 0;
	layout->held[0] = rs_layout_find(layout, names[ADDRESS], &layout->numbers[ADDRESS]);
	return layout->held[0] && layout->held[0]->form == RS_FORM_POINTER &&
	       rs_layout_find(layout, names[METADATA], &layout->numbers[METADATA]);
}

static bool is_bytes(const char *name)
{
	static const char *const kinds[] = { "str", "std::path::Path", "std::ffi::os_str::OsStr",
					     "core::ffi::c_str::CStr" };

	for (size_t i = 0; i < RS_COUNT(kinds); i++)
		if (RS_BEGINS(name, kinds[i]) && strchr(",>", name[strlen(kinds[i])]))
			return true;
	return false;
}

/* `held[1]` is the block of a slice. Its `numbers[0]` is where the elements begin. */
static void lay_out_slice(struct rs_types *types, struct rs_layout_of_type *layout)
{
	struct rs_layout_of_type *pointee = rs_layout_pointee(types, layout->held[0]);
	struct rs_layout_of_type *element = pointee;
	const char *name = pointee_name(layout);
	bool is_counted = pointee && RS_BEGINS(name, RS_RUST_COUNTED);

	layout->held[2] = layout;
	if (is_counted) {
		name = strchr(name, '<') + 1;
		element = rs_layout_argument(types, &pointee->die, 0);
	}
	if (is_bytes(name))
		element = rs_layout_invent(types,
					   (struct rs_layout_of_type){ .name = "u8", .size = 1 });
	else if (name[0] != '[')
		return;
	/* Borrowed bytes are a view of anything. */
	bool owning = is_counted || RS_BEGINS(layout->qualified, "alloc::");
	struct rs_layout_of_type *block = element && (owning || element->size > 1)
						  ? rs_layout_storage(types, "", element)
						  : NULL;

	if (!block)
		return;
	block->name = is_counted ? pointee->name
		      : owning   ? layout->name
				 : rs_types_text(types, "[%s]", element->name);
	block->numbers[0] = is_counted ? rs_align_up(COUNTS, element->align) : 0;
	block->numbers[1] = owning;
	rs_rust_add_content(types, block, block->numbers[0], rs_rust_array(types, element, 0));
	layout->held[1] = block;
}

static void walk_slice(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	struct rs_layout_of_type *layout = site->layout;
	uint64_t start = rs_walk_word(walk, address + layout->numbers[ADDRESS]);
	uint64_t length = rs_walk_word(walk, address + layout->numbers[METADATA]);
	uint64_t room = rs_blocks_size(&walk->types->heap->blocks, start);

	if (!layout->held[2])
		lay_out_slice(walk->types, layout);
	struct rs_layout_of_type *block = layout->held[1];
	uint64_t header = block ? block->numbers[0] : 0;
	uint64_t each = block ? block->element->size : 1;
	uint64_t most = room > header ? (room - header) / each : 0;

	/* A borrowed slice tells of its block only if it fills it. */
	if (!block || length > most || (!block->numbers[1] && length < most)) {
		if (header == 0 && (block || is_bytes(pointee_name(layout))))
			rs_walk_text(walk, rs_layout_pointee(walk->types, layout->held[0]), start,
				     length);
		rs_walk_pointer(walk, site, "", NULL, start);
		return;
	}
	uint64_t entries = header > 0 && rs_walk_word(walk, start) == 0 ? 0 : length;
	struct rs_target target = { .address = start,
				    .size = header + length * each,
				    .layout = block,
				    .filling = { entries, header + length * each } };
	struct rs_site *inside = rs_walk_enter(walk, site, &target);

	if (inside)
		rs_walk_values(walk, inside, "[]", block->element, start + header, entries);
}

struct vtable {
	Dwarf_Die type;
	bool ambiguous; /* the optimiser merges those that are alike */
};

/* Each vtable is a variable, whose type names the type that it is for. */
static void find_vtables(struct rs_types *types)
{
	for (size_t i = 0; i < types->variables.count; i++) {
		const struct rs_typed_variable *variable = &types->variables.at[i];
		const uint64_t *key = &variable->range.start;
		struct vtable vtable = { 0 };

		if (variable->layout->language != DW_LANG_Rust ||
		    !rs_die_follow(&variable->layout->die, DW_AT_containing_type, &vtable.type))
			continue;
		struct vtable *known = rs_map_find(&types->rust_vtables, key, sizeof *key);

		if (!known) {
			types->failed |= !rs_map_add(&types->rust_vtables, key, sizeof *key,
						     &vtable, sizeof vtable);
			continue;
		}
		const struct rs_layout_of_type *one = rs_layout_of(types, &known->type);
		const struct rs_layout_of_type *other = rs_layout_of(types, &vtable.type);

		known->ambiguous |= !one || !other || one->qualified != other->qualified;
	}
	types->rust_vtables_found = true;
}

static struct rs_layout_of_type *type_by_vtable(struct rs_types *types, uint64_t address)
{
	if (!types->rust_vtables_found)
		find_vtables(types);
	struct vtable *vtable = rs_map_find(&types->rust_vtables, &address, sizeof address);

	return vtable && !vtable->ambiguous ? rs_layout_of(types, &vtable->type) : NULL;
}

static bool is_dyn(const char *name)
{
	return name && RS_BEGINS(name, "dyn ", "(dyn ");
}

/* Where `value` lies in a struct such as ArcInner<Mutex<dyn Trait>>. Each has it last, and DWARF
 * places it as if it needed no alignment. Only the program's own structs have pointers before it.
 */
static bool find_tail(struct rs_types *types, Dwarf_Die type, const struct rs_layout_of_type *value,
		      uint64_t *offset, bool *more)
{
	for (int depth = 1; depth <= DEEPEST_TAIL; depth++) {
		Dwarf_Die child;
		Dwarf_Die last = { 0 };
		uint64_t at;
		uint64_t align = 1;

		*more |= !RS_BEGINS(rs_die_qualifier(types, &type), "core::", "alloc::", "std::");
		for (RS_EACH_CHILD(child, &type))
			if (dwarf_tag(&child) == DW_TAG_member)
				last = child;
		if (!last.addr || !rs_die_number(&last, DW_AT_data_member_location, &at) ||
		    !rs_die_follow(&last, DW_AT_type, &type) || at > UINT32_MAX)
			break;
		rs_die_number(&type, DW_AT_alignment, &align);
		*offset += rs_align_up(at, rs_max(rs_min(align & -align, RS_PAGE), value->align));
		if (is_dyn(dwarf_diename(&type)))
			return true;
	}
	return false;
}

/* Of the block that `outer` describes, now that its `dyn` is known to be `value`. */
static struct rs_layout_of_type *make_sized(struct rs_types *types, struct rs_layout_of_type *outer,
					    struct rs_layout_of_type *value)
{
	struct rs_member tail = { .name = "", .layout = value };
	const char *dyn = strstr(outer->name, "dyn ");
	bool more = false;
	int brackets = 0;

	if (!dyn || dyn == outer->name || !find_tail(types, outer->die, value, &tail.offset, &more))
		return NULL;
	dyn -= dyn[-1] == '(';
	for (const char *at = outer->name; at < dyn; at++)
		brackets += (*at == '<') - (*at == '>');
	struct rs_layout_of_type *sized = rs_layout_invent(
		types,
		(struct rs_layout_of_type){
			.name = rs_types_text(types, "%.*s%s%.*s", (int)(dyn - outer->name),
					      outer->name, value->name, brackets, ">>>>>>>>"),
			.language = DW_LANG_Rust,
			.form = RS_FORM_STRUCT,
			.size = tail.offset + value->size,
			.has_pointers = true,
			.partial = more,
			.kind = RS_BEGINS(outer->qualified, RS_RUST_COUNTED) ? &counted : NULL });

	if (sized)
		rs_layout_add(types, sized, tail);
	return sized;
}

static void walk_dyn(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	struct rs_types *types = walk->types;
	struct rs_layout_of_type *layout = site->layout;
	const uint64_t key[] = { (uintptr_t)layout,
				 rs_walk_word(walk, address + layout->numbers[METADATA]) };
	struct rs_layout_of_type **known = rs_map_find(&types->rust_vtables, key, sizeof key);
	struct rs_layout_of_type *pointee = known ? *known : type_by_vtable(types, key[1]);

	if (!known && pointee) {
		struct rs_layout_of_type *outer = rs_layout_pointee(types, layout->held[0]);

		if (!is_dyn(pointee_name(layout)))
			pointee = outer ? make_sized(types, outer, pointee) : NULL;
		types->failed |= !rs_map_add(&types->rust_vtables, key, sizeof key, &pointee,
					     sizeof(struct rs_layout_of_type *));
	}
	rs_walk_pointer(walk, site, "", pointee,
			rs_walk_word(walk, address + layout->numbers[ADDRESS]));
}

static const char *const slice_members[] = { "data_ptr", "length" };
static const char *const dyn_members[] = { "pointer", "vtable" };

const struct rs_kind rs_rust_pointer_kinds[] = {
	{ "alloc::sync::ArcInner<", NULL, walk_counted, NULL, 0 },
	{ "alloc::rc::RcInner<", NULL, walk_counted, NULL, 0 },
	{ "alloc::rc::RcBox<", NULL, walk_counted, NULL, 0 },
	{ "alloc::sync::Weak<", adopt_weak, walk_weak, NULL, 0 },
	{ "alloc::rc::Weak<", adopt_weak, walk_weak, NULL, 0 },
	{ "", adopt_wide, walk_slice, slice_members, 0 },
	{ "", adopt_wide, walk_dyn, dyn_members, 0 },
	{ 0 }
};
