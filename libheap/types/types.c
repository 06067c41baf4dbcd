#include "libheap/types/types.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/table.h"
#include "libheap/types/layouts.h"
#include "libimage/module_files.h"

/* Above this, sizes are told only to a power of two, so that buffers fall into few types. */
#define EXACT_SIZES RS_KIB

enum {
	MOST_REMEMBERED = 1 << 14
};

static const struct rs_type nameless = { .name = "block" };

const struct rs_type *rs_types_intern(struct rs_types *types, enum rs_evidence evidence,
				      const char *format, ...)
{
	struct {
		struct rs_type type;
		char name[512];
	} fresh;
	char *name = fresh.name;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name, sizeof fresh.name - 1, format, arguments);
	va_end(arguments);
	if (evidence == RS_BY_STRUCTURE)
		memcpy(name + strlen(name), "?", sizeof "?");
	size_t size = strlen(name) + 1;
	struct rs_type *type = rs_map_find(&types->by_name, name, size);

	if (type)
		return type;
	fresh.type = (struct rs_type){ .id = (uint32_t)types->count + 1, .evidence = evidence };
	if (!rs_array_reserve(types, types->count + 1) ||
	    !(type = rs_map_add(&types->by_name, name, size, &fresh, sizeof *type + size))) {
		types->failed = true;
		return &nameless;
	}
	type->name = (const char *)(type + 1);
	return types->at[types->count++] = type;
}

/* What is worked out from a word alone, or from a shape and a size. */
struct question {
	uint64_t word;
	uint64_t about; /* the size, or one of these, which no size is */
};

enum {
	ABOUT_VTABLE,
	ABOUT_VARIABLE
};

static const struct rs_type *const *recall(const struct rs_types *types, struct question question)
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
	if (type != &nameless)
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

static bool has_cxx(struct rs_types *types)
{
	struct rs_modules *modules = types->heap->subject->modules;

	for (size_t i = 0; types->cxx == 0 && i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if (strncmp(module->name, "libstdc++", strlen("libstdc++")) == 0 ||
		    (module->executable &&
		     rs_module_section(modules, module, ".gcc_except_table").end != 0))
			types->cxx = 1;
	}
	if (types->cxx == 0)
		types->cxx = -1;
	return types->cxx > 0;
}

/* A vtable overrules a name that was given. NULL if the block has neither. */
static const struct rs_type *known_type(struct rs_types *types, uint64_t start)
{
	const struct rs_heap *heap = types->heap;
	uint32_t id = types->assigned ? types->assigned[rs_blocks_rank(&heap->blocks, start)] : 0;
	const struct rs_type *given = id != 0 ? types->at[id - 1] : NULL;

	if (given && !has_cxx(types))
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
	const struct rs_type *type = has_cxx(types) ? rs_cxx_node(types, start, size) : NULL;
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

int rs_types_sample(struct rs_types *types, const struct rs_sources *sources, struct rs_error *err)
{
	if (!types->sampled)
		rs_dwarf_sample(types, sources);
	types->sampled = true;
	return types->failed ? rs_fail_memory(err) : RS_OK;
}

int rs_types_assign(struct rs_types *types, const struct rs_sources *sources, struct rs_error *err)
{
	if (rs_types_sample(types, sources, err) == RS_OK && !types->assigned) {
		types->assigned =
			rs_table_allocate(types->heap->blocks.count + 1, sizeof *types->assigned);
		if (!types->assigned)
			return rs_fail_memory(err);
		rs_dwarf_assign(types, sources);
		if (has_cxx(types))
			rs_cxx_assign(types, sources);
	}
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
