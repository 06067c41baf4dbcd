#include "libheap/types/steps.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "libheap/graph/edges.h"
#include "libheap/graph/weak.h"
#include "libheap/types/layouts.h"
#include "libheap/types/managed.h"
#include "libheap/types/namer.h"

/* A larger holder is an array, whose other elements tell the way. */
enum {
	MOST_WORDS = 1024
};

/* A step stands for all elements, so it has no indices. */
static const char *as_step(struct rs_types *types, const char *joint, char *member)
{
	char *end = member;

	for (const char *at = member; *at; at++)
		if (end == member || end[-1] != '[' || !isdigit((uint8_t)*at))
			*end++ = *at;
	*end = '\0';
	return rs_types_text(types, "%s%s", *member && *member != '[' ? joint : "", member);
}

const char *rs_step_from_block(struct rs_types *types, uint32_t holder, uint32_t block,
			       uint64_t *budget)
{
	const struct rs_heap *heap = types->heap;
	uint64_t start = rs_blocks_select(&heap->blocks, holder);
	uint64_t target = rs_blocks_select(&heap->blocks, block);
	const struct rs_type *type = rs_type_of_block(types, start);
	struct rs_object_member found;
	char member[256];

	if (rs_managed_member(types, rs_managed_whole(types, start), target, budget, &found))
		return found.step;
	if (!type->layout || type->role != RS_ROLE_NONE ||
	    rs_blocks_size(&heap->blocks, start) > MOST_WORDS * RS_WORD)
		return NULL;
	for (struct rs_reference_walk walk = rs_references_of(heap, start);
	     rs_reference_next(&walk);) {
		if (walk.target != target || rs_weakness_at(heap, walk.slot) != RS_STRONG)
			continue;
		rs_type_member(type, walk.slot - start, member, sizeof member);
		return as_step(types, type->layout->language == DW_LANG_Rust ? "." : "->", member);
	}
	return NULL;
}

void rs_owned_member(const struct rs_types *types, const struct rs_owners *owners,
		     const struct rs_owned *owned, char *name, size_t size)
{
	const struct rs_owner *owner = &owners->at[owned->owner];

	name[0] = '\0';
	if (owner->what)
		return;
	if (owner->tier == RS_TIER_LOCAL)
		rs_layout_member(owner->layout, false, owned->offset, name, size);
	else if (owner->module)
		rs_types_variable_member(types, owned->slot, name, size);
}

const char *rs_step_from_owner(struct rs_types *types, const struct rs_owners *owners,
			       uint32_t owner, uint32_t block)
{
	const struct rs_owned *owned = &owners->owned.at[owners->at[owner].first];
	uint64_t target = rs_blocks_select(&types->heap->blocks, block);
	char member[256];

	for (size_t i = 0; i < rs_min(owners->at[owner].count, MOST_WORDS); i++) {
		if (owned[i].start != target || owned[i].weakness != RS_STRONG)
			continue;
		rs_owned_member(types, owners, &owned[i], member, sizeof member);
		return as_step(types, ".", member);
	}
	return NULL;
}

static bool is_managed(struct rs_types *types, const struct rs_path *path)
{
	for (size_t i = 0; rs_naming_of(types) && i < path->count; i++)
		if (rs_managed_object(types, rs_blocks_select(&types->heap->blocks, path->at[i])))
			return true;
	return false;
}

/* Writes nothing for a step into a part of an object. */
static void spell_step(struct rs_types *types, uint64_t holder, uint64_t target, bool contents,
		       char *text, size_t size)
{
	struct rs_object_member found;
	char member[256] = "";
	uint64_t slot = holder;

	if (rs_managed_member(types, rs_managed_whole(types, holder), target,
			      &(uint64_t){ UINT64_MAX }, &found)) {
		if (found.kind != RS_MEMBER_PART)
			rs_naming_of(types)->spell(types, &found, contents, text, size);
		return;
	}
	for (struct rs_reference_walk walk = rs_references_of(types->heap, holder);
	     !*member && rs_reference_next(&walk);)
		if (walk.target == target)
			rs_type_member(rs_type_of_block(types, holder), (slot = walk.slot) - holder,
				       member, sizeof member);
	if (*member)
		snprintf(text, size, "%s%s", *member == '[' ? "" : "->", member);
	else
		snprintf(text, size, "->(+0x%" PRIx64 ")", slot - holder);
}

bool rs_path_spell(struct rs_types *types, const struct rs_owners *owners,
		   const struct rs_path *path, bool contents, char *text, size_t size)
{
	if (!is_managed(types, path) || owners->at[path->owner].tier >= RS_TIER_HELD)
		return false;
	const struct rs_blocks *blocks = &types->heap->blocks;
	const struct rs_owner *owner = &owners->at[path->owner];
	const char *first =
		rs_step_from_owner(types, owners, path->owner, path->at[path->count - 1]);
	size_t length = (size_t)snprintf(text, size, "%s%s", owner->name, first ? first : "");

	for (size_t i = path->count - 1; i > 0 && length < size - 1; i--) {
		spell_step(types, rs_blocks_select(blocks, path->at[i]),
			   rs_blocks_select(blocks, path->at[i - 1]), contents, text + length,
			   size - length);
		length += strlen(text + length);
	}
	if (length >= size - 1)
		memcpy(text + size - sizeof "...", "...", sizeof "...");
	return true;
}

static bool has_rank(void *wanted, uint32_t rank)
{
	return rank == *(const uint32_t *)wanted;
}

bool rs_block_spell(struct rs_types *types, const struct rs_digraph *graph,
		    const struct rs_owners *owners, uint32_t rank, bool contents, char *text,
		    size_t size)
{
	const struct rs_path_query query = { has_rank, &rank, true };
	RS_AUTO_FREE struct rs_path path = { 0 };
	struct rs_error err;

	if (!rs_naming_of(types))
		return false;
	types->failed |= rs_path_find(&path, graph, owners, &query, &err) < 0;
	return !types->failed && rs_path_spell(types, owners, &path, contents, text, size);
}
