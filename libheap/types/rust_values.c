/* What Rust keeps in place: structs, enums, and values that a state beside them vouches for. */
#include "libheap/types/rust.h"

enum {
	ONCE_COMPLETE_AT_ZERO = 90, /* since this release */
	ONCE_STATES = 7,
	SLOT_WRITTEN = 1,
	SLOT_READ = 2,
	STORAGE_ALIVE = 1
};

/* Their members say nothing to those who use them. */
static bool is_library(const struct rs_layout_of_type *layout)
{
	return RS_BEGINS(layout->qualified, "core::", "alloc::", "std::", "hashbrown::",
			 "lazy_static::", "once_cell::", "lock_api::");
}

void rs_rust_add_content(struct rs_types *types, struct rs_layout_of_type *layout, uint64_t offset,
			 struct rs_layout_of_type *content)
{
	if (content)
		types->failed |= !rs_array_push(
			&layout->contents,
			(struct rs_member){ .offset = offset, .name = "", .layout = content });
}

struct rs_layout_of_type *rs_rust_array(struct rs_types *types, struct rs_layout_of_type *element,
					uint64_t length)
{
	struct rs_layout_of_type *array = rs_layout_storage(types, "", element);

	if (array) {
		array->length = length;
		array->size = length * element->size;
		array->has_pointers = element->has_pointers;
	}
	return array;
}

/* For every struct, and before any kind looks at it. */
static bool tidy_members(struct rs_types *types, struct rs_layout_of_type *layout)
{
	(void)types;
	for (size_t i = 0; layout->language == DW_LANG_Rust && i < layout->count; i++) {
		struct rs_member *member = &layout->at[i];

		member->internal = (is_library(layout) && member->layout->has_pointers) ||
				   strcmp(member->name, "__awaitee") == 0;
		/* A closure's borrowed variable, and a tuple's field. */
		if (RS_BEGINS(member->name, "_ref__"))
			member->name += strlen("_ref__");
		else if (RS_BEGINS(member->name, "__") &&
			 strspn(member->name + 2, "0123456789") > 0)
			member->name += 2;
	}
	return false;
}

/* ---- Enums. Their contents are their variants, each with its step for an `entry_name`. ---- */

enum {
	TAG_OFFSET, /* of an enum's numbers */
	TAG_SIZE
};

enum {
	TAG_VALUE, /* of a variant's */
	TAGGED     /* else it is the one that holds all other values of a niche */
};

static bool find_child(Dwarf_Die *parent, int tag, Dwarf_Die *found)
{
	Dwarf_Die child;

	for (RS_EACH_CHILD(child, parent))
		if (dwarf_tag(&child) == tag) {
			*found = child;
			return true;
		}
	return false;
}

/* NULL unless it lies whole within `outer`. */
static struct rs_layout_of_type *layout_of_part(struct rs_types *types, Dwarf_Die *member,
						const struct rs_layout_of_type *outer,
						uint64_t *offset)
{
	Dwarf_Die type;
	struct rs_layout_of_type *part =
		rs_die_follow(member, DW_AT_type, &type) ? rs_layout_of(types, &type) : NULL;

	return part && part->weight < outer->weight &&
			       rs_die_number(member, DW_AT_data_member_location, offset) &&
			       *offset <= outer->size && part->size <= outer->size - *offset
		       ? part
		       : NULL;
}

static bool read_tag_value(Dwarf_Die *variant, const struct rs_layout_of_type *tag, uint64_t *value)
{
	Dwarf_Attribute attribute;
	Dwarf_Sword number;

	if (tag->encoding != DW_ATE_signed)
		return rs_die_number(variant, DW_AT_discr_value, value);
	if (dwarf_formsdata(dwarf_attr(variant, DW_AT_discr_value, &attribute), &number) != 0)
		return false;
	*value = (uint64_t)number & UINT64_MAX >> 8 * (RS_WORD - tag->size);
	return true;
}

/* An async fn moves its arguments into locals when it starts, yet each state lists them. */
static void drop_arguments(struct rs_layout_of_type *state, const struct rs_layout_of_type *first)
{
	size_t kept = 0;

	for (size_t i = 0, k = 0; i < state->count; i++) {
		while (k < first->count && first->at[k].offset < state->at[i].offset)
			k++;
		if (k == first->count || first->at[k].offset != state->at[i].offset)
			state->at[kept++] = state->at[i];
	}
	state->count = kept;
}

static bool add_variant(struct rs_types *types, struct rs_layout_of_type *layout, Dwarf_Die *die,
			const struct rs_layout_of_type *tag)
{
	struct rs_member member = { 0 };
	Dwarf_Die field;

	if (!find_child(die, DW_TAG_member, &field) ||
	    !(member.layout = layout_of_part(types, &field, layout, &member.offset)) ||
	    member.layout->kind)
		return false;
	struct rs_layout_of_type *variant = member.layout;
	const char *name = dwarf_diename(&variant->die);
	bool future = RS_BEGINS(layout->name, "async ");

	variant->numbers[TAGGED] = dwarf_hasattr(die, DW_AT_discr_value) != 0;
	if (!name || (variant->numbers[TAGGED] &&
		      (!tag || !read_tag_value(die, tag, &variant->numbers[TAG_VALUE]))))
		return false;
	if (RS_BEGINS(layout->name, "async fn ") && layout->contents.count > 0)
		drop_arguments(variant, layout->contents.at[0].layout);
	if (future && RS_BEGINS(name, "Returned", "Panicked"))
		variant->count = 0; /* they still list what was moved out */
	/* One with members that could not be laid out is `nontrivial`. */
	if (variant->count == 0 && !variant->nontrivial) {
		variant->has_pointers = false;
		variant->inert = true;
	}
	if (variant->count == 1 && strcmp(variant->at[0].name, "0") == 0)
		variant->at[0].internal = true;
	member.name = name;
	member.internal = future || is_library(layout);
	variant->entry_name = member.internal ? "" : rs_types_text(types, ".%s", name);
	types->failed |= !rs_array_push(&layout->contents, member);
	return true;
}

static bool adopt_enum(struct rs_types *types, struct rs_layout_of_type *layout)
{
	const struct rs_layout_of_type *tag = NULL;
	Dwarf_Die part;
	Dwarf_Die child;

	if (layout->language != DW_LANG_Rust ||
	    !find_child(&layout->die, DW_TAG_variant_part, &part))
		return false;
	if (rs_die_follow(&part, DW_AT_discr, &child)) {
		tag = layout_of_part(types, &child, layout, &layout->numbers[TAG_OFFSET]);
		if (!tag || tag->size == 0 || tag->size > RS_WORD)
			return false;
		layout->numbers[TAG_SIZE] = tag->size;
	}
	for (RS_EACH_CHILD(child, &part))
		if (dwarf_tag(&child) == DW_TAG_variant && !add_variant(types, layout, &child, tag))
			return false;
	layout->inert = true;
	layout->has_pointers = false;
	for (size_t i = 0; i < layout->contents.count; i++) {
		struct rs_layout_of_type *variant = layout->contents.at[i].layout;

		layout->has_pointers |= variant->has_pointers;
		layout->inert &= variant->inert;
	}
	return layout->has_pointers;
}

const struct rs_member *rs_rust_variant(const struct rs_walk *walk,
					const struct rs_layout_of_type *layout, uint64_t address)
{
	const struct rs_member *active = NULL;

	if (!layout->kind || layout->kind->adopt != adopt_enum)
		return NULL;
	uint64_t tag = rs_walk_number(walk, address + layout->numbers[TAG_OFFSET],
				      layout->numbers[TAG_SIZE]);

	for (size_t i = 0; i < layout->contents.count; i++) {
		const uint64_t *numbers = layout->contents.at[i].layout->numbers;

		if (numbers[TAGGED] ? numbers[TAG_VALUE] == tag : !active)
			active = &layout->contents.at[i];
	}
	return active;
}

static void walk_enum(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	const struct rs_member *active = rs_rust_variant(walk, site->layout, address);

	if (active)
		rs_walk_values(walk, site, active->layout->entry_name, active->layout,
			       address + active->offset, 1);
}

/* ---- A value, `held[0]`, that is there only in one state ---- */

enum {
	VALUE_OFFSET,
	STATE_OFFSET,
	STATE_MASK, /* of its lowest byte */
	STATE_FULL
};

struct guard {
	const char *value; /* the members' names */
	const char *state;
	uint8_t mask;
	uint8_t full;
};

static bool adopt_guarded(struct rs_types *types, struct rs_layout_of_type *layout)
{
	const struct guard *guard = layout->kind->details;
	uint64_t *numbers = layout->numbers;
	const struct rs_layout_of_type *room =
		rs_layout_find(layout, guard->value, &numbers[VALUE_OFFSET]);
	struct rs_layout_of_type *value = rs_layout_argument(types, &layout->die, 0);

	layout->held[0] = value;
	numbers[STATE_MASK] = guard->mask;
	numbers[STATE_FULL] = guard->full;
	if (!room || !value || value->weight >= layout->weight || value->size > room->size ||
	    !rs_layout_find(layout, guard->state, &numbers[STATE_OFFSET]))
		return false;
	rs_rust_add_content(types, layout, numbers[VALUE_OFFSET], value);
	return true;
}

/* The second part of rustc's version, or 0. */
static unsigned long release_of(Dwarf_Die *die)
{
	static const char version[] = "rustc version 1.";
	Dwarf_Attribute attribute;
	Dwarf_Die unit;
	const char *producer = dwarf_formstring(
		dwarf_attr(dwarf_diecu(die, &unit, NULL, NULL), DW_AT_producer, &attribute));
	const char *at = producer ? strstr(producer, version) : NULL;

	return at ? strtoul(at + strlen(version), NULL, 10) : 0;
}

/* .assume.rust-states: DWARF has no constants, and those of a Once have changed twice. */
static bool adopt_once(struct rs_types *types, struct rs_layout_of_type *layout)
{
	unsigned long release = release_of(&layout->die);
	uint64_t offset = 0;

	if (release == 0 || !adopt_guarded(types, layout))
		return false;
	const struct rs_layout_of_type *once = rs_layout_find(layout, "once", &offset);
	const struct rs_layout_of_type *inner = rs_layout_find(once, "inner", &offset);

	layout->numbers[STATE_FULL] = release >= ONCE_COMPLETE_AT_ZERO          ? 0
				      : rs_layout_find(inner, "state", &offset) ? 4
										: 3;
	return true;
}

bool rs_rust_is_full(const struct rs_walk *walk, const struct rs_layout_of_type *layout,
		     uint64_t address)
{
	const uint64_t *numbers = layout->numbers;

	return (rs_walk_number(walk, address + numbers[STATE_OFFSET], 1) & numbers[STATE_MASK]) ==
	       numbers[STATE_FULL];
}

static void walk_guarded(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	const struct rs_layout_of_type *layout = site->layout;
	const uint64_t *numbers = layout->numbers;
	uint64_t value = address + numbers[VALUE_OFFSET];

	if (rs_rust_is_full(walk, layout, address))
		rs_walk_values(walk, site, "", layout->held[0], value, 1);
	else if (numbers[STATE_MASK] != ONCE_STATES) /* a LazyLock still holds its closure */
		rs_walk_unused(walk, site,
			       (struct rs_range){ value, value + layout->held[0]->size });
}

/* Only its holder's code knows whether a MaybeUninit has a value, as in a SmallVec or a queue. */
static bool adopt_uncertain(struct rs_types *types, struct rs_layout_of_type *layout)
{
	struct rs_layout_of_type *value = rs_layout_argument(types, &layout->die, 0);

	layout->held[0] = value;
	if (!value || !value->has_pointers || value->weight >= layout->weight ||
	    value->size > layout->size)
		return false;
	rs_rust_add_content(types, layout, 0, value);
	return true;
}

static void walk_uncertain(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	rs_walk_guess(walk, site, site->layout->held[0], address);
}

static const struct guard once_lock = { "value", "once", ONCE_STATES, 0 };
static const struct guard lazy_lock = { "data", "once", ONCE_STATES, 0 };
static const struct guard thread_local_storage = { "value", "state", UINT8_MAX, STORAGE_ALIVE };
static const struct guard channel_slot = { "msg", "state", SLOT_WRITTEN | SLOT_READ, SLOT_WRITTEN };

const struct rs_kind rs_rust_value_kinds[] = {
	{ "", tidy_members, NULL, NULL, 0 },
	{ "", adopt_enum, walk_enum, NULL, 0 },
	{ "std::sync::once_lock::OnceLock<", adopt_once, walk_guarded, &once_lock, 0 },
	{ "std::sync::lazy_lock::LazyLock<", adopt_once, walk_guarded, &lazy_lock, 0 },
	{ "std::sys::thread_local::native::lazy::Storage<", adopt_guarded, walk_guarded,
	  &thread_local_storage, 0 },
	{ "std::sync::mpmc::list::Slot<", adopt_guarded, walk_guarded, &channel_slot, 0 },
	{ "core::mem::maybe_uninit::MaybeUninit<", adopt_uncertain, walk_uncertain, NULL, 0 },
	{ 0 }
};
