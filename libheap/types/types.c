#include "libheap/types/types.h"

#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/table.h"
#include "libheap/types/layouts.h"
#include "libimage/elf/module_files.h"

/* Above this, sizes are told only to a power of two, so that buffers fall into few types. */
#define EXACT_SIZES RS_KIB

static char no_name[] = "block";
static const struct rs_type nameless = { .name = no_name };

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct rs_type *)left)->name, ((const struct rs_type *)right)->name);
}

const struct rs_type *rs_types_intern(struct rs_types *types, enum rs_evidence evidence,
				      const char *format, ...)
{
	char name[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name, sizeof name - 1, format, arguments);
	va_end(arguments);
	if (evidence == RS_BY_STRUCTURE)
		memcpy(name + strlen(name), "?", sizeof "?");

	struct rs_type **found =
		tfind(&(struct rs_type){ .name = name }, &types->by_name, compare_names);

	if (found)
		return *found;
	size_t size = strlen(name) + 1;
	struct rs_type *type = malloc(sizeof *type + size);

	if (type && rs_array_push(types, type)) {
		*type = (struct rs_type){ .name = memcpy(type + 1, name, size),
					  .id = (uint32_t)types->count,
					  .evidence = evidence };
		types->failed |= !tsearch(type, &types->by_name, compare_names);
		return type;
	}
	free(type);
	types->failed = true;
	return &nameless;
}

static struct rs_recent_type *recent(struct rs_types *types, uint64_t first, uint64_t second,
				     bool *known)
{
	struct rs_recent_type *entry =
		&types->recent[((first ^ second * 31) * UINT64_C(0x9e3779b97f4a7c15) >> 52) %
			       RS_RECENT_TYPES];

	*known = entry->key[0] == first && entry->key[1] == second;
	entry->key[0] = first;
	entry->key[1] = second;
	return entry;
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
	struct rs_symbol symbol;
	uint64_t word;
	bool known;

	if (look->shape[index] != 'm')
		return NULL;
	memcpy(&word, look->preview + index * RS_WORD, sizeof word);
	struct rs_recent_type *entry = recent(types, word, 1, &known);

	if (!known)
		entry->type =
			rs_modules_symbol(types->heap->subject->modules, word, &symbol) &&
					symbol.start == word
				? rs_types_intern(types, RS_BY_LOOK, "block with &%s", symbol.name)
				: NULL;
	return entry->type;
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
	bool known;

	if (given && !has_cxx(types))
		return given;
	uint64_t word = rs_heap_word(heap, start);

	if (rs_kind_of_word(heap, word) != 'm')
		return given;
	struct rs_recent_type *entry = recent(types, word, 0, &known);

	entry->type = known ? entry->type : rs_cxx_class(types, word);
	return entry->type ? entry->type : given;
}

static const struct rs_type *guessed_type(struct rs_types *types, uint64_t start, uint64_t size,
					  const struct rs_look *look)
{
	const struct rs_type *type = has_cxx(types) ? rs_cxx_node(types, start, size) : NULL;
	uint64_t word;
	bool known;

	if (type)
		return type;
	memcpy(&word, look->shape, sizeof word);
	struct rs_recent_type *entry = recent(types, word, size, &known);

	type = entry->type = known ? entry->type : describe(types, size, look->shape);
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

static void keep(void *type)
{
	(void)type;
}

void rs_types_free(struct rs_types *types)
{
	tdestroy(types->by_name, keep);
	tdestroy(types->likenesses, free);
	rs_layouts_free(types->layouts);
	for (size_t i = 0; i < types->count; i++)
		free(types->at[i]);
	rs_array_free(&types->variables);
	rs_array_free(types);
	rs_table_free(&types->assigned);
	memset(types, 0, sizeof *types);
}
