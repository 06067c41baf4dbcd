/* Carries the types of global variables along their pointers. */
#include <dwarf.h>

#include "base/cache.h"
#include "libheap/references.h"
#include "libheap/types/layouts.h"
#include "libheap/types/types.h"
#include "libimage/module_files.h"

enum {
	DEEPEST_SCOPE = 16,
	DEEPEST_MEMBER = 64,
	BATCH = 256,
	SAMPLES_PER_TYPE = 256,
	SAMPLED_ELEMENTS = 4096
};

/* More would take a leak check past its second. */
#define MOST_DWARF_TO_SAMPLE (32 * RS_MIB)

/* Elements of one type, from `range.start` on. */
struct region {
	struct rs_range range;
	struct rs_layout_of_type *layout;
	uint64_t count;
};

struct variable {
	uint64_t address;
	Dwarf_Die type;
};

struct pointer {
	struct rs_layout_of_type *layout;
	uint64_t word;
	const struct rs_tile *tile; /* that it points into */
	uint64_t size;              /* of the block that starts there, or 0 */
	const void *type_slot;      /* where that block's type is kept; else any valid address */
};

/* The time goes into cache misses, so each step is taken for a batch, which is first touched. */
struct carrier {
	struct rs_types *types;
	bool sampling;
	struct {
		RS_ARRAY_OF(struct variable);
	} variables;
	struct {
		RS_ARRAY_OF(struct region);
	} queue;
	struct pointer pointers[BATCH];
	size_t pointer_count;
};

static const struct rs_type *type_for(struct rs_types *types, struct rs_layout_of_type *layout,
				      bool array)
{
	if (!layout->types[array]) {
		/* A block that is larger than a struct may also just begin with it, as with a
		 * header. */
		bool guessed = array && !layout->is_pointer && layout->size > sizeof(uint64_t);
		const struct rs_type *type =
			rs_types_intern(types, RS_BY_DWARF, "%s%s", layout->name,
					guessed ? "[]?"
					: array ? "[]"
						: "");

		if (type->id != 0 && !type->layout)
			types->at[type->id - 1]->layout = layout;
		layout->types[array] = type;
	}
	return layout->types[array];
}

/* One that points to its own kind is a node; what makes its block larger is a tail, not more nodes.
 */
static bool is_node(struct carrier *carrier, struct rs_layout_of_type *layout)
{
	for (size_t i = 0; i < layout->count; i++)
		if (layout->at[i].layout->is_pointer &&
		    rs_layout_pointee(&carrier->types->layouts, layout->at[i].layout) == layout)
			return true;
	return layout->count > 0 && layout->at[layout->count - 1].layout->count == 1 &&
	       layout->at[layout->count - 1].layout->at[0].count == UINT64_MAX;
}

static void follow(struct carrier *carrier, const struct pointer *pointer)
{
	struct rs_types *types = carrier->types;
	uint64_t word = pointer->word;
	uint64_t size = pointer->size;
	struct rs_layout_of_type *layout =
		size ? rs_layout_pointee(&types->layouts, pointer->layout) : NULL;

	if (!layout || layout->size == 0 || layout->size > size)
		return;
	/* Allocators round up, by as much as this. */
	bool larger = size >= 2 * layout->size && size > layout->size + 16;
	bool array = layout->size == 1 || (larger && !is_node(carrier, layout));
	struct region region = { { word, word + size }, layout, array ? size / layout->size : 1 };
	const struct rs_type *type = type_for(types, layout, array);

	if (carrier->sampling) {
		if (layout->samples++ >= SAMPLES_PER_TYPE)
			return;
		rs_likeness_learn(types, word, type);
		region.count = rs_min(region.count, SAMPLED_ELEMENTS);
	} else if (!rs_types_give(types, word, type)) {
		return;
	}
	if (layout->has_pointers)
		types->failed |= !rs_array_push(&carrier->queue, region);
}

static void follow_batch(struct carrier *carrier)
{
	const struct rs_types *types = carrier->types;
	const struct rs_blocks *blocks = &types->heap->blocks;
	struct pointer *end = carrier->pointers + carrier->pointer_count;

	for (const struct pointer *pointer = carrier->pointers; pointer < end; pointer++) {
		rs_touch(rs_tile_cell(pointer->tile, pointer->word));
		rs_touch(rs_tile_cell(pointer->tile, pointer->word + RS_CELL));
	}
	for (struct pointer *pointer = carrier->pointers; pointer < end; pointer++) {
		pointer->size = rs_blocks_size(blocks, pointer->word);
		pointer->type_slot =
			pointer->size != 0 && types->assigned
				? (const void *)&types
					  ->assigned[rs_blocks_rank(blocks, pointer->word)]
				: pointer;
	}
	for (const struct pointer *pointer = carrier->pointers; pointer < end; pointer++)
		rs_touch(pointer->type_slot);
	for (const struct pointer *pointer = carrier->pointers; pointer < end; pointer++)
		follow(carrier, pointer);
	carrier->pointer_count = 0;
}

static void note_pointer(struct carrier *carrier, struct rs_layout_of_type *layout, uint64_t slot)
{
	const struct rs_heap *heap = carrier->types->heap;
	uint64_t word = slot % RS_WORD == 0 ? rs_heap_word(heap, slot) : 0;
	const struct rs_tile *tile = rs_blocks_tile(&heap->blocks, word);

	if (!tile || !tile->cells)
		return;
	carrier->pointers[carrier->pointer_count++] =
		(struct pointer){ layout, word, tile, 0, NULL };
	if (carrier->pointer_count == BATCH)
		follow_batch(carrier);
}

/* NOLINTNEXTLINE(misc-no-recursion): through the members of one type, to DEEPEST_MEMBER */
static void scan(struct carrier *carrier, struct region region, int depth)
{
	const struct rs_layout_of_type *layout = region.layout;
	uint64_t at = region.range.start;

	for (uint64_t i = 0; i < region.count && at < region.range.end && depth < DEEPEST_MEMBER;
	     i++, at += layout->size) {
		if (layout->is_pointer)
			note_pointer(carrier, region.layout, at);
		for (const struct rs_member *member = layout->at;
		     member && member < layout->at + layout->count; member++)
			if (member->offset < region.range.end - at)
				scan(carrier,
				     (struct region){ { at + member->offset, region.range.end },
						      member->layout,
						      member->count },
				     depth + 1);
		if (layout->size > region.range.end - at)
			break;
	}
}

static void note_variable(struct carrier *carrier, const struct rs_module *module, Dwarf_Die *die)
{
	struct variable variable;
	Dwarf_Attribute location;
	Dwarf_Attribute indexed;
	Dwarf_Attribute type;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(die, DW_AT_location, &location), &operations, &count) !=
		    0 ||
	    count != 1 ||
	    !dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &type), &variable.type))
		return;
	variable.address = operations->number;
	if (operations->atom != DW_OP_addr &&
	    (operations->atom != DW_OP_addrx ||
	     dwarf_getlocation_attr(&location, operations, &indexed) != 0 ||
	     dwarf_formaddr(&indexed, &variable.address) != 0))
		return;
	variable.address += module->bias;
	if (rs_range_holds(module->data, variable.address))
		carrier->types->failed |= !rs_array_push(&carrier->variables, variable);
}

/* NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_SCOPE */
static void search_scope(struct carrier *carrier, const struct rs_module *module, Dwarf_Die *scope,
			 int depth)
{
	Dwarf_Die die;

	for (int end = dwarf_child(scope, &die); end == 0 && depth < DEEPEST_SCOPE;
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_variable)
			note_variable(carrier, module, &die);
		else if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
			 tag == DW_TAG_lexical_block)
			search_scope(carrier, module, &die, depth + 1);
		else if ((tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
			 !dwarf_hasattr(&die, DW_AT_declaration))
			rs_layouts_learn(&carrier->types->layouts, &die);
	}
}

static bool has_roots(const struct rs_heap *heap, const struct rs_sources *sources,
		      const struct rs_module *module)
{
	for (size_t i = rs_array_search(&sources->list, module->data.start);
	     i < sources->list.count && sources->list.at[i].range.start < module->data.end; i++) {
		struct rs_reference_walk walk = rs_references_in(heap, sources->list.at[i].range);

		if (rs_reference_next(&walk))
			return true;
	}
	return false;
}

static Dwarf *dwarf_of(const struct rs_heap *heap, const struct rs_sources *sources,
		       const struct rs_module *module)
{
	/* The C library's few blocks are not worth unpacking its debug file for. */
	return !rs_module_is_libc(module) && has_roots(heap, sources, module)
		       ? rs_module_dwarf(heap->subject->modules, module)
		       : NULL;
}

static void find_variables(struct carrier *carrier, const struct rs_sources *sources)
{
	struct rs_types *types = carrier->types;
	struct rs_modules *modules = types->heap->subject->modules;
	Dwarf_Die unit;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);
		Dwarf *dwarf = dwarf_of(types->heap, sources, module);

		for (Dwarf_CU *at = NULL;
		     dwarf && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
			search_scope(carrier, module, &unit, 0);
	}
	for (size_t i = 0; i < carrier->variables.count; i++) {
		struct variable *variable = &carrier->variables.at[i];
		struct rs_layout_of_type *layout = rs_layout_of(&types->layouts, &variable->type);
		const struct rs_module *module = rs_modules_find(modules, variable->address);

		if (!layout || !layout->has_pointers || !module)
			continue;
		struct rs_range range = { variable->address,
					  variable->address +
						  rs_min(layout->size,
							 module->data.end - variable->address) };

		types->failed |= !rs_array_push(&types->variables,
						(struct rs_typed_variable){ range, layout });
	}
	rs_array_free(&carrier->variables);
}

static void scan_batch(struct carrier *carrier)
{
	struct region regions[BATCH / 4];
	const uint8_t *contents[RS_COUNT(regions)];
	size_t count = rs_min(carrier->queue.count, RS_COUNT(regions));

	for (size_t i = 0; i < count; i++) {
		regions[i] = carrier->queue.at[--carrier->queue.count];
		contents[i] = rs_mirror_at(carrier->types->heap->mirror, regions[i].range.start);
	}
	for (size_t i = 0; i < count; i++)
		if (contents[i])
			rs_touch(contents[i]);
	for (size_t i = 0; i < count; i++)
		scan(carrier, regions[i], 0);
}

static void carry(struct rs_types *types, const struct rs_sources *sources, bool sampling)
{
	struct carrier carrier = { .types = types, .sampling = sampling };

	if (!types->variables_found)
		find_variables(&carrier, sources);
	types->variables_found = true;
	for (size_t i = 0; i < types->variables.count; i++) {
		const struct rs_typed_variable *variable = &types->variables.at[i];

		scan(&carrier, (struct region){ variable->range, variable->layout, 1 }, 0);
	}
	for (follow_batch(&carrier); carrier.queue.count > 0; follow_batch(&carrier))
		scan_batch(&carrier);
	rs_array_free(&carrier.queue);
}

void rs_dwarf_sample(struct rs_types *types, const struct rs_sources *sources)
{
	struct rs_modules *modules = types->heap->subject->modules;
	uint64_t size = 0;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		Dwarf *dwarf = dwarf_of(types->heap, sources, rs_modules_at(modules, i));
		Dwarf_Off end = 0;

		for (Dwarf_Off next; dwarf &&
				     dwarf_nextcu(dwarf, end, &next, NULL, NULL, NULL, NULL) == 0 &&
				     next > end;)
			end = next;
		size += end;
	}
	if (size <= MOST_DWARF_TO_SAMPLE)
		carry(types, sources, true);
}

void rs_dwarf_assign(struct rs_types *types, const struct rs_sources *sources)
{
	carry(types, sources, false);
}
