/* What holds at most one value: optional, variant, function, and the parts of shared pointers.
 * unique_ptr, shared_ptr, tuple, array and atomic are no more than their members. */
#include "libheap/types/cxx_kinds.h"

enum {
	VALUE
};

enum {
	MOST_ALTERNATIVES = 256,
	GNU_ROOM = 2 * RS_WORD, /* in a std::function */
	LLVM_ROOM = 4 * RS_WORD
};

/* `room` begins with a value of that layout, or with none. */
static void walk_room(struct rs_walk *walk, struct rs_site *site, struct rs_layout_of_type *layout,
		      struct rs_range room)
{
	if (layout && layout->size > rs_range_size(room))
		return;
	rs_walk_values(walk, site, "", layout, room.start, 1);
	rs_walk_unused(walk, site,
		       (struct rs_range){ room.start + (layout ? layout->size : 0), room.end });
}

/* The flag or index after the room, whose padding keeps most of an old word. */
static void skip_tag(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	rs_walk_unused(walk, site,
		       (struct rs_range){ address + site->layout->numbers[0],
					  address + site->layout->size });
}

static bool adopt_optional(struct rs_types *types, struct rs_layout_of_type *layout)
{
	layout->held[VALUE] = rs_layout_argument(types, &layout->die, 0);
	return layout->held[VALUE] && rs_cxx_anchor(layout, layout->kind->details, 1);
}

static void walk_optional(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	uint64_t flag = address + site->layout->numbers[0];

	walk_room(walk, site, rs_walk_number(walk, flag, 1) ? site->layout->held[VALUE] : NULL,
		  (struct rs_range){ address, flag });
	skip_tag(walk, site, address);
}

/* The members of a variant, and of the unions within unions that hold its alternatives. */
struct variant_names {
	const char *index, *alternatives, *first, *rest;
};

/* gcc leaves a pack of arguments out of DWARF at times, so they are taken from the unions. */
static bool adopt_variant(struct rs_types *types, struct rs_layout_of_type *layout)
{
	const struct variant_names *names = layout->kind->details;
	uint64_t offset = 0;
	const struct rs_layout_of_type *index = rs_layout_find(layout, names->index, &offset);
	struct rs_layout_of_type *all = rs_layout_invent(
		types,
		(struct rs_layout_of_type){ .name = "", .form = RS_FORM_UNION, .size = offset });
	struct rs_layout_of_type *rest = rs_layout_find(layout, names->alternatives, &offset);
	struct rs_layout_of_type *first;

	if (!index || !all || !rs_cxx_anchor(layout, names->index, index->size))
		return false;
	for (; !all->partial && all->count < MOST_ALTERNATIVES &&
	       (first = rs_layout_find(rest, names->first, &offset));
	     rest = rs_layout_find(rest, names->rest, &offset))
		rs_layout_add(
			types, all,
			(struct rs_member){ .name = "",
					    .layout = rs_layout_argument(types, &first->die, 0) });
	layout->held[VALUE] = all;
	layout->numbers[1] = index->size;
	return true;
}

static void walk_variant(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	const struct rs_layout_of_type *all = site->layout->held[VALUE];
	uint64_t end = address + site->layout->numbers[0];
	uint64_t index = rs_walk_number(walk, end, site->layout->numbers[1]);

	if (index < all->count)
		walk_room(walk, site, all->at[index].layout, (struct rs_range){ address, end });
	skip_tag(walk, site, address);
}

/* The count of owners follows the vtable. libc++ counts from -1. */
static bool has_owners(const struct rs_walk *walk, const struct rs_site *site, uint64_t control)
{
	return RS_BEGINS(site->layout->kind->prefix, "std::__1::")
		       ? rs_walk_word(walk, control + RS_WORD) != UINT64_MAX
		       : rs_walk_number(walk, control + RS_WORD, sizeof(int)) != 0;
}

/* It keeps only the control block, and only once the owners are gone. */
static void walk_weak(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	uint64_t control = rs_walk_word(walk, address + RS_WORD);
	bool last = !has_owners(walk, site, control);

	if (last)
		rs_walk_pointer(walk, site, "", NULL, control);
	rs_walk_weak(walk, site, (struct rs_range){ address, address + (last ? 1 : 2) * RS_WORD });
}

/* Makes the layout stand for its first argument, which lies at its end. */
static bool stand_for_argument(struct rs_types *types, struct rs_layout_of_type *layout,
			       const char *remark)
{
	struct rs_layout_of_type *value = rs_layout_argument(types, &layout->die, 0);

	if (!value || value->size + RS_WORD > layout->size)
		return false;
	layout->held[VALUE] = value;
	layout->numbers[0] = rs_align_down(layout->size - value->size, value->align);
	layout->name = rs_types_text(types, "%s%s", value->name, remark);
	layout->closure = value->closure;
	layout->partial = true;
	layout->count = 0;
	rs_layout_add(
		types, layout,
		(struct rs_member){ .offset = layout->numbers[0], .name = "", .layout = value });
	return true;
}

static bool adopt_made_shared(struct rs_types *types, struct rs_layout_of_type *layout)
{
	return stand_for_argument(types, layout, " (make_shared)");
}

static void walk_made_shared(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	const struct rs_layout_of_type *layout = site->layout;

	walk_room(walk, site, has_owners(walk, site, address) ? layout->held[VALUE] : NULL,
		  (struct rs_range){ address + layout->numbers[0], address + layout->size });
}

static void walk_control_block(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	if (has_owners(walk, site, address))
		rs_walk_members(walk, site, address);
	else
		rs_walk_unused(walk, site,
			       (struct rs_range){ address, address + site->layout->size });
}

/* The manager is a function of _Function_handler<Signature, Functor>, or before gcc 10 of
 * _Base_manager<Functor>. */
static struct rs_layout_of_type *functor_of(struct rs_types *types, uint64_t manager)
{
	struct rs_layout_of_type *const *known =
		rs_map_find(&types->functors, &manager, sizeof manager);
	struct rs_layout_of_type *functor = NULL;
	const char *name;
	Dwarf_Die die;

	if (known)
		return *known;
	if (!rs_die_of_function(types, manager, &die))
		return NULL;
	if (rs_die_scope(types, &die, &die) && (name = dwarf_diename(&die)) &&
	    RS_BEGINS(name, "_Function_handler<", "_Base_manager<"))
		functor = rs_layout_argument(types, &die, RS_BEGINS(name, "_Function_handler<"));
	types->failed |= !rs_map_add(&types->functors, &manager, sizeof manager, &functor,
				     sizeof(struct rs_layout_of_type *));
	return functor;
}

static void walk_gnu_function(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	struct rs_range room = { address, address + GNU_ROOM };
	uint64_t manager = rs_walk_word(walk, room.end);
	uint64_t start = rs_walk_word(walk, address);
	struct rs_layout_of_type *functor = manager ? functor_of(walk->types, manager) : NULL;

	if (manager != 0 && !functor) {
		rs_walk_pointer(walk, site, "", NULL, start);
	} else if (!functor || (functor->size <= GNU_ROOM && functor->align <= RS_WORD &&
				!functor->nontrivial)) {
		walk_room(walk, site, functor, room);
	} else {
		struct rs_site *inside = rs_walk_enter(walk, site,
						       &(struct rs_target){ .address = start,
									    .size = functor->size,
									    .layout = functor });

		if (!inside)
			return;
		rs_walk_values(walk, inside, "", functor, start, 1);
		rs_walk_unused(walk, site, (struct rs_range){ address + RS_WORD, room.end });
	}
}

static bool adopt_llvm_functor(struct rs_types *types, struct rs_layout_of_type *layout)
{
	return stand_for_argument(types, layout, "");
}

/* The functor has a vtable, and lies in the room before the pointer to it or in a block. */
static void walk_llvm_function(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	struct rs_range room = { address, address + LLVM_ROOM };
	uint64_t functor = rs_walk_word(walk, room.end);
	const struct rs_type *type;

	if (functor != address) {
		rs_walk_pointer(walk, site, "", NULL, functor);
		rs_walk_unused(walk, site, room);
	} else if ((type = rs_cxx_class(walk->types, rs_walk_word(walk, address))) &&
		   type->layout) {
		walk_room(walk, site, type->layout, room);
	}
	rs_walk_unused(walk, site,
		       (struct rs_range){ room.end + RS_WORD, address + site->layout->size });
}

static const struct variant_names gnu_variant = { "_M_index", "_M_u", "_M_first", "_M_rest" };
static const struct variant_names llvm_variant = { "__index", "__data", "__head", "__tail" };

const struct rs_kind rs_cxx_wrappers[] = {
	{ "std::optional<", adopt_optional, walk_optional, "_M_engaged", 0 },
	{ "std::variant<", adopt_variant, walk_variant, &gnu_variant, 0 },
	{ "std::weak_ptr<", NULL, walk_weak, NULL, 2 * RS_WORD },
	{ "std::_Sp_counted_ptr_inplace<", adopt_made_shared, walk_made_shared, NULL, 0 },
	{ "std::_Sp_counted_ptr<", NULL, walk_control_block, NULL, 0 },
	{ "std::_Sp_counted_deleter<", NULL, walk_control_block, NULL, 0 },
	{ "std::function<", NULL, walk_gnu_function, NULL, GNU_ROOM + 2 * RS_WORD },
	{ "std::__1::optional<", adopt_optional, walk_optional, "__engaged_", 0 },
	{ "std::__1::variant<", adopt_variant, walk_variant, &llvm_variant, 0 },
	{ "std::__1::weak_ptr<", NULL, walk_weak, NULL, 2 * RS_WORD },
	{ "std::__1::__shared_ptr_emplace<", adopt_made_shared, walk_made_shared, NULL, 0 },
	{ "std::__1::__shared_ptr_pointer<", NULL, walk_control_block, NULL, 0 },
	{ "std::__1::function<", NULL, walk_llvm_function, NULL, LLVM_ROOM + 2 * RS_WORD },
	{ "std::__1::__function::__func<", adopt_llvm_functor, rs_walk_members, NULL, 0 },
	{ 0 },
};
