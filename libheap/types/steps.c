#include "libheap/types/steps.h"

#include <ctype.h>

#include "libheap/graph/edges.h"
#include "libheap/graph/weak.h"
#include "libheap/types/layouts.h"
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

const char *rs_step_from_block(struct rs_types *types, uint32_t holder, uint32_t block)
{
	const struct rs_heap *heap = types->heap;
	uint64_t start = rs_blocks_select(&heap->blocks, holder);
	uint64_t target = rs_blocks_select(&heap->blocks, block);
	const struct rs_type *type = rs_type_of_block(types, start);
	char member[256];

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
