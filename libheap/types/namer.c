#include "libheap/types/namer.h"

#include <inttypes.h>

#include "base/table.h"
#include "libheap/types/layouts.h"
#include "libimage/elf/module_files.h"

/* Above this, sizes are told only to a power of two, so that buffers fall into few types. */
#define EXACT_SIZES RS_KIB

enum {
	MOST_REMEMBERED = 1 << 14
};

/* What is worked out from a word alone, or from a shape and a size. */
struct question {
	uint64_t word;
	uint64_t about; /* the size, or one of these, which no size is */
};

enum {
	ABOUT_VTABLE,
	ABOUT_VARIABLE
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
	memcpy(&question.word, look->preview + index * RS_WORD, RS_WORD);
	const struct rs_type *const *known = recall(types, question);

	if (known)
		return *known;
	bool named = rs_modules_symbol(types->heap->subject->modules, question.word, &symbol) &&
		     symbol.start == question.word;

	return remember(types, question,
			named ? rs_types_intern(types, RS_BY_LOOK, "block with &%s", symbol.name)
			      : NULL);
}

static bool has_cxx(struct rs_modules *modules)
{
	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if (RS_BEGINS(module->name, "libstdc++") ||
		    (module->executable &&
		     rs_module_section(modules, module, ".gcc_except_table").end != 0))
			return true;
	}
	return false;
}

/* A vtable overrules a name that was given. NULL if the block has neither. */
static const struct rs_type *known_type(struct rs_types *types, uint64_t start)
{
	const struct rs_heap *heap = types->heap;
	uint32_t rank = rs_blocks_rank(&heap->blocks, start);
	const uint32_t *ids =
		types->states[rank] == RS_STATE_REACHABLE ? types->of_reachable : types->of_rest;
	uint32_t id = ids ? ids[rank] : 0;
	const struct rs_type *given = id != 0 ? types->at[id - 1] : NULL;

	if (given && !types->cxx)
		return given;
	struct question question = { rs_heap_word(heap, start), ABOUT_VTABLE };

	if (rs_kind_of_word(heap, question.word) != 'm')
		return given;
	const struct rs_type *const *known = recall(types, question);
	const struct rs_type *type =
		known ? *known : remember(types, question, rs_cxx_class(types, question.word));

	return type ? type : given;
}

static const struct rs_type *guessed_type(struct rs_types *types, uint64_t start, uint64_t size,
					  const struct rs_look *look)
{
	const struct rs_type *type = types->cxx ? rs_cxx_node(types, start, size) : NULL;
	struct question question = { .about = size };

	if (type)
		return type;
	memcpy(&question.word, look->shape, RS_WORD);
	const struct rs_type *const *known = recall(types, question);

	type = known ? *known : remember(types, question, describe(types, size, look->shape));
	const struct rs_type *better =
		type->evidence == RS_BY_LOOK ? describe_by_variable(types, look) : NULL;

	return better ? better : type;
}

const struct rs_type *rs_type_of(struct rs_types *types, uint64_t start, uint64_t size,
				 const struct rs_look *look)
{
	const struct rs_type *type = known_type(types, start);
	struct rs_look taken;

	if (type)
		return type;
	if (!look)
		rs_block_look(types->heap, start, size, &taken);
	return guessed_type(types, start, size, look ? look : &taken);
}

const struct rs_type *rs_type_of_block(struct rs_types *types, uint64_t start)
{
	return rs_type_of(types, start, rs_blocks_size(&types->heap->blocks, start), NULL);
}

/* A name is given only along a plain pointer to a block's start. So a block that is not reachable
 * can get one only from others such, and needs no pass over the heap. */
static void name_rest(struct rs_types *types)
{
	types->cxx = has_cxx(types->heap->subject->modules);
	rs_dwarf_sample(types);
	if (!types->cxx)
		return;
	types->of_rest = calloc(types->heap->blocks.count + 1, sizeof *types->of_rest);
	types->failed |= !types->of_rest;
	if (types->of_rest)
		rs_cxx_assign(types, types->of_rest, false);
}

static void name_reachable(struct rs_types *types)
{
	types->of_reachable =
		rs_table_allocate(types->heap->blocks.count + 1, sizeof *types->of_reachable);
	types->failed |= !types->of_reachable;
	if (types->of_reachable)
		rs_dwarf_assign(types);
	if (types->of_reachable && types->cxx)
		rs_cxx_assign(types, types->of_reachable, true);
}

int rs_types_prepare(struct rs_types *types, bool reachable_too, struct rs_error *err)
{
	if (!types->prepared)
		name_rest(types);
	types->prepared = true;
	if (reachable_too && !types->of_reachable)
		name_reachable(types);
	return types->failed ? rs_fail_memory(err) : RS_OK;
}

void rs_type_member(const struct rs_type *type, uint64_t offset, char *name, size_t size)
{
	name[0] = '\0';
	if (type->layout)
		rs_layout_member(type->layout, strstr(type->name, "[]") != NULL, offset, name,
				 size);
}

void rs_types_variable_member(const struct rs_types *types, uint64_t slot, char *name, size_t size)
{
	name[0] = '\0';
	for (size_t i = 0; i < types->variables.count; i++) {
		const struct rs_typed_variable *variable = &types->variables.at[i];

		if (rs_range_holds(variable->range, slot))
			rs_layout_member(variable->layout, false, slot - variable->range.start,
					 name, size);
	}
}
