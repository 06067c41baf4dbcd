#include "libheap/types/namer.h"

#include <inttypes.h>

#include "base/table.h"
#include "libheap/types/layouts.h"
#include "libheap/types/managed.h"
#include "libheap/words.h"
#include "libimage/elf/module_files.h"

/* Above this, sizes are told only to a power of two, so that buffers fall into few types. */
#define EXACT_SIZES RS_KIB

/* More would take a leak check past its second. */
#define MOST_DWARF_TO_SAMPLE (32 * RS_MIB)

enum {
	MOST_REMEMBERED = 1 << 14
};

/* What is worked out from a word alone, or from a shape and a size. */
struct question {
	uint64_t word;
	uint64_t about; /* the size, or one of these, which no size is */
};

enum {
	ABOUT_VARIABLE,
	ABOUT_HEADED_TEXT
};

static inline const struct rs_type *const *recall(const struct rs_types *types,
						  struct question question)
{
	return rs_map_find(&types->remembered, &question, sizeof question);
}

/* Each block may ask something new, so the answers are forgotten from time to time. */
static const struct rs_type *remember(struct rs_types *types, struct question question,
				      const struct rs_type *type)
{
	if (rs_map_count(&types->remembered) == MOST_REMEMBERED)
		rs_map_free(&types->remembered);
	types->failed |= !rs_map_add(&types->remembered, &question, sizeof question, &type,
				     sizeof(const struct rs_type *));
	return type;
}

static const struct rs_type *describe(struct rs_types *types, uint64_t size, const char *shape)
{
	uint64_t below = UINT64_C(1) << (63 - __builtin_clzll(size));
	uint64_t unit = below < RS_MIB ? RS_KIB : RS_MIB;
	const struct rs_type *type = rs_likeness_guess(types, size, shape);

	if (type)
		return type;
	if (strcmp(shape, "text") == 0)
		type = rs_types_intern(types, RS_BY_LOOK, "text");
	else if (size < EXACT_SIZES)
		type = rs_types_intern(types, RS_BY_LOOK, "%" PRIu64 "-byte block [%s]", size,
				       shape);
	else
		type = rs_types_intern(types, RS_BY_LOOK, "%" PRIu64 "-%" PRIu64 " %s block [%s]",
				       below / unit, 2 * below / unit,
				       unit == RS_KIB ? "KiB" : "MiB", shape);
	if (type->id != 0)
		memcpy(types->at[type->id - 1]->shape, shape, sizeof type->shape);
	return type;
}

/* C's objects often begin with a pointer to a variable that describes their kind. */
static const struct rs_type *describe_by_variable(struct rs_types *types,
						  const struct rs_look *look)
{
	size_t index = look->shape[0] != 'm';
	struct question question = { .about = ABOUT_VARIABLE };
	struct rs_symbol symbol;

	if (look->shape[index] != 'm')
		return NULL;
	question.word = rs_look_word(look, index);
	const struct rs_type *const *known = recall(types, question);

	if (known)
		return *known;
	bool named = rs_modules_symbol(types->heap->subject->modules, question.word, &symbol) &&
		     symbol.start == question.word;

	return remember(types, question,
			named ? rs_types_intern(types, RS_BY_LOOK, "block with &%s", symbol.name)
			      : NULL);
}

/* Rust has tables for unwinding too, and strings that look like libstdc++'s. */
static void find_languages(struct rs_types *types)
{
	struct rs_modules *modules = types->heap->subject->modules;
	const struct rs_module *unwinding = NULL;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		types->libstdcxx |= RS_BEGINS(module->name, "libstdc++");
		types->cxx |= RS_BEGINS(module->name, "libc++");
		if (module->executable &&
		    rs_module_section(modules, module, ".gcc_except_table").end != 0)
			unwinding = module;
	}
	types->cxx |= types->libstdcxx || unwinding;
	types->rust = unwinding && rs_module_has_text(types->heap->subject->modules, unwinding,
						      "RUST_BACKTRACE");
	if (unwinding)
		types->libstdcxx =
			(types->libstdcxx || rs_module_has_text(types->heap->subject->modules,
								unwinding, "basic_string::_M_")) &&
			!types->rust;
}

/* A block that is only possibly in use has the better of what each pass found. */
static inline uint32_t given_link(const struct rs_types *types, uint32_t rank)
{
	uint8_t state = types->states[rank];
	uint32_t carried =
		state <= RS_STATE_POSSIBLE && types->of_reachable ? types->of_reachable[rank] : 0;
	uint32_t own = state != RS_STATE_REACHABLE && types->of_rest ? types->of_rest[rank] : 0;

	return own == 0 || (carried != 0 && rs_link_by_id(types, carried)->trust >=
						    rs_link_by_id(types, own)->trust)
		       ? carried
		       : own;
}

static const struct rs_type *guessed_type(struct rs_types *types, uint64_t start, uint64_t size,
					  const struct rs_look *look)
{
	const struct rs_type *type = types->libstdcxx ? rs_cxx_node(types, start, size) : NULL;
	struct question question = { .about = size };

	if (type)
		return type;
	if (rs_look_is_headed_text(look))
		question.about = ABOUT_HEADED_TEXT;
	else
		memcpy(&question.word, look->shape, RS_WORD);
	const struct rs_type *const *known = recall(types, question);

	if (known)
		type = *known;
	else
		type = remember(types, question,
				question.about == ABOUT_HEADED_TEXT
					? rs_types_intern(types, RS_BY_LOOK, "text with a header")
					: describe(types, size, look->shape));
	const struct rs_type *better =
		type->evidence == RS_BY_LOOK ? describe_by_variable(types, look) : NULL;

	return better ? better : type;
}

/* NULL if the block itself has to tell. `id` gets its given link. */
static inline const struct rs_link *known_link(struct rs_types *types, uint64_t start,
					       uint32_t rank, uint32_t *id)
{
	*id = given_link(types, rank);
	if (*id != 0 && rs_link_by_id(types, *id)->trust != RS_TRUST_UNTYPED)
		return rs_link_by_id(types, *id);
	const struct rs_type *type = types->heap->runtime ? rs_managed_type(types, start) : NULL;

	return type ? rs_types_retype(types, *id, type, RS_TRUST_UNTYPED) : NULL;
}

static inline const struct rs_link *link_by_look(struct rs_types *types, uint32_t id,
						 uint64_t start, uint64_t size,
						 const struct rs_look *look)
{
	const struct rs_type *type =
		look->shape[0] == 'm' ? rs_cxx_class(types, rs_look_word(look, 0)) : NULL;

	return rs_types_retype(types, id, type ? type : guessed_type(types, start, size, look),
			       RS_TRUST_UNTYPED);
}

static const struct rs_link *link_of(struct rs_types *types, uint64_t start, uint64_t size,
				     const struct rs_look *look)
{
	uint32_t id;
	const struct rs_link *link =
		known_link(types, start, rs_blocks_rank(&types->heap->blocks, start), &id);
	struct rs_look taken;

	if (link)
		return link;
	if (!look)
		rs_block_look(types->heap, start, size, &taken);
	return link_by_look(types, id, start, size, look ? look : &taken);
}

const struct rs_link *rs_link_of(struct rs_types *types, uint64_t start, uint64_t size)
{
	return link_of(types, start, size, NULL);
}

const struct rs_link *rs_link_of_next(struct rs_types *types, struct rs_onlooker *onlooker,
				      uint32_t rank, uint64_t start, uint64_t size)
{
	uint32_t id;
	const struct rs_link *link = known_link(types, start, rank, &id);
	struct rs_look look;

	if (link)
		return link;
	rs_look_on(onlooker, start, size, &look);
	return link_by_look(types, id, start, size, &look);
}

const struct rs_type *rs_type_of(struct rs_types *types, uint64_t start, uint64_t size,
				 const struct rs_look *look)
{
	return link_of(types, start, size, look)->type;
}

const struct rs_type *rs_type_of_block(struct rs_types *types, uint64_t start)
{
	return rs_link_of(types, start, rs_blocks_size(&types->heap->blocks, start))->type;
}

/* A lost block can get a name only from others such, which needs no pass over the heap. */
static void name_rest(struct rs_types *types, bool in_a_hurry)
{
	bool huge = rs_dies_size(types) > MOST_DWARF_TO_SAMPLE;

	find_languages(types);
	if (!huge)
		rs_carry_samples(types);
	if (!types->cxx && rs_map_count(&types->likenesses) == 0 && !rs_naming_of(types))
		return;
	types->of_rest = calloc(types->heap->blocks.count + 1, sizeof *types->of_rest);
	types->failed |= !types->of_rest;
	types->hurried = huge && in_a_hurry;
	if (types->of_rest) {
		rs_managed_assign(types, types->of_rest, false);
		rs_carry_to_rest(types);
	}
	types->hurried = false;
	if (types->of_rest && types->libstdcxx)
		rs_cxx_assign(types, types->of_rest, false);
}

static void name_reachable(struct rs_types *types)
{
	types->of_reachable =
		rs_table_allocate(types->heap->blocks.count + 1, sizeof *types->of_reachable);
	types->failed |= !types->of_reachable;
	if (types->of_reachable) {
		rs_managed_assign(types, types->of_reachable, true);
		rs_carry_to_reachable(types);
	}
	if (types->of_reachable && types->libstdcxx)
		rs_cxx_assign(types, types->of_reachable, true);
	rs_digest_free(&types->digest);
	for (size_t i = 0; i < types->variables.count; i++)
		types->failed |= !rs_array_push(&types->sorted_variables, types->variables.at[i]);
	rs_array_sort(&types->sorted_variables, rs_range_compare);
}

int rs_types_prepare(struct rs_types *types, bool reachable_too, struct rs_error *err)
{
	if (!types->prepared)
		name_rest(types, !reachable_too);
	types->prepared = true;
	if (reachable_too && !types->of_reachable)
		name_reachable(types);
	return types->failed ? rs_fail_memory(err) : RS_OK;
}

void rs_type_member(const struct rs_type *type, uint64_t offset, char *name, size_t size)
{
	name[0] = '\0';
	if (type->layout)
		rs_layout_member(type->layout, type->array, offset, name, size);
}

static bool begins_by(const void *variable, uint64_t slot)
{
	return ((const struct rs_typed_variable *)variable)->range.start <= slot;
}

void rs_types_variable_member(const struct rs_types *types, uint64_t slot, char *name, size_t size)
{
	size_t before = rs_array_bisect(&types->sorted_variables, begins_by, slot);
	const struct rs_typed_variable *variable =
		before ? &types->sorted_variables.at[before - 1] : NULL;

	name[0] = '\0';
	if (variable && rs_range_holds(variable->range, slot))
		rs_layout_member(variable->layout, false, slot - variable->range.start, name, size);
}
