#include "libheap/contents/object.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/phrase.h"
#include "libheap/types/layouts.h"
#include "libheap/types/locals.h"
#include "libheap/types/managed.h"

enum {
	NEAR = 256,           /* bytes, within which a block counts as an address's neighbour */
	LONGEST_GAP = 1 << 20 /* that is searched for the next block */
};

static void find_block(struct rs_object *object, struct rs_types *types, uint64_t start)
{
	const struct rs_type *type = rs_type_of_block(types, start);

	*object = (struct rs_object){ ROOTSCAN_OBJECT_BLOCK,
				      rs_blocks_range(&types->heap->blocks, start),
				      .type = type->name, .layout = type->layout,
				      .array = type->array };
}

static void find_variable(struct rs_object *object, struct rs_types *types,
			  const struct rs_module *module, const struct rs_symbol *symbol)
{
	*object = (struct rs_object){ ROOTSCAN_OBJECT_VARIABLE,
				      { symbol->start,
					symbol->start + rs_min(symbol->size,
							       module->range.end - symbol->start) },
				      .type = "",
				      .variable = symbol->name };
	object->layout = rs_variable_layout(types, symbol->start);
	if (object->layout)
		object->type = object->layout->name;
	snprintf(object->place, sizeof object->place, "%s (global in %s)", symbol->name,
		 module->name);
}

static void find_local(struct rs_object *object, const struct rs_local *local,
		       const struct rs_mapping *mapping)
{
	const struct rs_scoped *variable = &local->variable;

	*object = (struct rs_object){ ROOTSCAN_OBJECT_VARIABLE,
				      { local->range.start,
					rs_min(local->range.end, mapping->range.end) },
				      .type = variable->layout->name,
				      .layout = variable->layout,
				      .variable = variable->name };
	snprintf(object->place, sizeof object->place, "%s (local of %s, thread %d)", variable->name,
		 variable->function, local->tid);
}

/* An address beside a block is often an overrun, or a pointer to its header. */
static void find_gap(struct rs_object *object, struct rs_types *types, uint64_t address)
{
	const struct rs_blocks *blocks = &types->heap->blocks;
	struct rs_range *range = &object->range;
	uint64_t end = range->start, before = 0;

	while (end < range->end && end - range->start < LONGEST_GAP && !rs_blocks_find(blocks, end))
		end += RS_WORD;
	for (uint64_t back = RS_WORD; !before && back <= NEAR; back += RS_WORD)
		before = rs_blocks_find(blocks, range->start - back);
	size_t used =
		(size_t)snprintf(object->place, sizeof object->place,
				 "in the heap, but in no block that is in use: freed, not yet "
				 "given out, or a header");

	if (before)
		used += (size_t)snprintf(
			object->place + used, sizeof object->place - used,
			"; %s past the end of block 0x%" PRIx64,
			as_count(address - rs_blocks_range(blocks, before).end, "byte").text,
			before);
	if (end - address <= NEAR && rs_blocks_find(blocks, end))
		snprintf(object->place + used, sizeof object->place - used,
			 "; %s before block 0x%" PRIx64, as_count(end - address, "byte").text, end);
	object->kind = ROOTSCAN_OBJECT_FREE;
	range->end = end;
}

int rs_object_find(struct rs_object *object, struct rs_types *types, uint64_t address,
		   struct rs_error *err)
{
	const struct rs_heap *heap = types->heap;
	const struct rs_mapping *mapping =
		rs_mappings_find(&heap->subject->image->mappings, address);
	const struct rs_module *module = rs_modules_find(heap->subject->modules, address);
	uint64_t start = rs_blocks_find(&heap->blocks, address);
	struct rs_symbol symbol;
	struct rs_local local;

	if (rs_local_at(&local, types, address, err) < 0)
		return err->code;
	if (start) {
		find_block(object, types, start);
	} else if (!mapping) {
		return rs_fail(err, RS_EMISSING,
			       "nothing is mapped at 0x%" PRIx64 "; take an address from `rootscan "
			       "heap` or `rootscan leaks` on the same run of the process, in "
			       "hexadecimal",
			       address);
	} else if (local.range.end) {
		find_local(object, &local, mapping);
	} else if (module && !(mapping->access & RS_EXECUTE) &&
		   rs_modules_symbol(heap->subject->modules, address, &symbol) && symbol.size > 0) {
		find_variable(object, types, module, &symbol);
	} else {
		*object =
			(struct rs_object){ ROOTSCAN_OBJECT_MEMORY,
					    { rs_align_down(address, RS_WORD), mapping->range.end },
					    .type = "" };
		if (rs_ranges_hold(&heap->claimed, address) &&
		    !rs_ranges_hold(&heap->metadata, address))
			find_gap(object, types, address);
		else
			rs_describe_address(types, object->range.start, object->place);
	}
	return RS_OK;
}

/* Only its container knows which part of a buffer is in use, so all of it is listed. */
static void list_filling(struct rs_listing *listing, struct rs_range block)
{
	struct rs_types *types = listing->types;
	char value[RS_PHRASE_SIZE];

	if (!rs_link_of(types, block.start, rs_range_size(block))->storage)
		return;
	struct rs_filling filling =
		rs_filling_of(types, rs_blocks_rank(&types->heap->blocks, block.start));

	snprintf(value, sizeof value, "%s; the rest is spare room",
		 as_count(filling.entries, "element").text);
	rs_listing_put(listing, (struct rootscan_member){ .name = "(in use)", .value = value });
}

void rs_object_list(struct rs_listing *listing, const struct rs_object *object)
{
	const struct rs_layout_of_type *layout = object->layout;
	uint64_t managed = object->kind == ROOTSCAN_OBJECT_BLOCK
				   ? rs_managed_object(listing->types, object->range.start)
				   : 0;

	if (managed) {
		rs_list_members(listing, managed);
		return;
	}
	listing->object = object->range;
	if (object->kind == ROOTSCAN_OBJECT_BLOCK && listing->contents)
		list_filling(listing, object->range);
	if (layout && layout->size <= rs_range_size(object->range) &&
	    ((layout->form == RS_FORM_ARRAY && !object->array) ||
	     (layout->size > 0 && layout->form != RS_FORM_OPAQUE)))
		rs_list_values(listing, object);
	else
		rs_list_words(listing, object->range, 0, listing->limit);
}
