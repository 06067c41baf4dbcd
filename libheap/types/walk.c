#include "libheap/types/walk.h"

#include "libheap/words.h"

enum {
	DEEPEST = 256, /* of a walk, before it leaves the rest for later */
	SAMPLES_PER_TYPE = 256,
	SAMPLED_ELEMENTS = 4096
};

/* A member that is to be visited; or, without a site, words that are no pointers. */
struct rs_part {
	uint64_t offset;
	uint64_t size;
	struct rs_site *site;
	uint64_t pointers; /* their number, if the site is of plain ones */
};

enum sort {
	SORT_SITE,
	SORT_CHILD,
	SORT_LEAD
};

/* A key of `types->sites`. */
struct key {
	uint64_t sort;
	const void *from;
	const char *step;
	const struct rs_layout_of_type *layout;
};

static void *keep(struct rs_types *types, struct key key, const void *value, size_t size)
{
	void *kept = rs_map_add(&types->sites, &key, sizeof key, value, size);

	types->failed |= !kept;
	return kept;
}

/* A site at the start of a block of `type`, or of a variable. */
static struct rs_site *outermost(struct rs_types *types, const struct rs_type *type,
				 struct rs_layout_of_type *layout)
{
	struct key key = { SORT_SITE, type, NULL, layout };
	struct rs_site *known = rs_map_find(&types->sites, &key, sizeof key);
	bool array = type && type->array;
	/* Rust has slices for arrays, so a plain pointer is more often to a header. */
	bool guessed = (type && type->evidence == RS_BY_STRUCTURE) ||
		       (array && layout->language == DW_LANG_Rust);
	bool pointed_at = type && !array && !layout->closure && layout->language != DW_LANG_Rust;
	struct rs_site site = { .layout = layout,
				.holder = type,
				.step = rs_types_text(types, array ? "[]" : "%s", ""),
				.joint = pointed_at ? "->" : ".",
				.guessed = guessed,
				.loose = guessed || array || (type && !type->layout),
				.last = type && !array };

	return known ? known : keep(types, key, &site, sizeof site);
}

static struct rs_site below(struct rs_types *types, const struct rs_site *site, const char *step,
			    struct rs_layout_of_type *layout)
{
	return (struct rs_site){ .layout = layout,
				 .holder = site->holder,
				 .step = rs_types_text(types, "%s%s%s", site->step,
						       step[0] == '.' ? site->joint : "",
						       step + (step[0] == '.')),
				 .joint = step[0] ? "." : site->joint,
				 .guessed = site->guessed,
				 .loose = site->loose };
}

static struct rs_site *child(struct rs_types *types, const struct rs_site *site, const char *step,
			     struct rs_layout_of_type *layout)
{
	struct key key = { SORT_CHILD, site, step, layout };
	struct rs_site *known = rs_map_find(&types->sites, &key, sizeof key);

	if (known || !layout)
		return known;
	struct rs_site fresh = below(types, site, step, layout);

	return keep(types, key, &fresh, sizeof fresh);
}

static const char *step_to(struct rs_types *types, const struct rs_member *member)
{
	return member->internal || !member->name[0] ? ""
						    : rs_types_text(types, ".%s", member->name);
}

struct rs_lead rs_walk_lead(struct rs_types *types, const struct rs_site *site,
			    const struct rs_type *type, struct rs_layout_of_type *layout,
			    uint64_t trust)
{
	struct rs_link link = { .type = type,
				.holder = site ? site->holder : NULL,
				.step = site ? site->step : "",
				.storage = type->role == RS_ROLE_STORAGE,
				.held = site != NULL,
				.trust = type->evidence == RS_BY_STRUCTURE ? RS_TRUST_GUESS
									   : trust };

	return (struct rs_lead){ rs_types_link(types, link),
				 layout ? outermost(types, type, layout) : NULL };
}

bool rs_walk_claim(struct rs_walk *walk, uint64_t start, uint32_t rank, const struct rs_link *link)
{
	struct rs_types *types = walk->types;

	if (!walk->ids) {
		if (!link->type->layout || link->type->layout->samples >= SAMPLES_PER_TYPE)
			return false;
		link->type->layout->samples++;
		rs_likeness_learn(types, start, link->type);
		return true;
	}
	if (link->id == 0 || (walk->lost_only && types->states[rank] == RS_STATE_REACHABLE))
		return false;
	if (walk->ids[rank] != 0) {
		const struct rs_link *old = rs_link_by_id(types, walk->ids[rank]);

		if (old->trust >= link->trust) {
			if (!old->held && link->held)
				walk->ids[rank] =
					rs_types_retype(types, link->id, old->type, old->trust)->id;
			return false;
		}
		if (old->trust > RS_TRUST_GUESS)
			types->failed |= !rs_array_push(
				&walk->retyped, rs_blocks_range(&types->heap->blocks, start));
		if (!link->held)
			link = rs_types_retype(types, old->id, link->type, link->trust);
	}
	walk->ids[rank] = link->id;
	return true;
}

static void note_stale(struct rs_types *types, uint64_t slot, uint64_t word)
{
	if (rs_blocks_find(&types->heap->blocks, word) != 0)
		types->failed |=
			!rs_array_push(&types->stale, (struct rs_weak_slot){ slot, RS_WEAK_STALE });
}

void rs_walk_unused(struct rs_walk *walk, const struct rs_site *site, struct rs_range range)
{
	if (site->loose || !walk->ids || range.start >= range.end)
		return;
	if (rs_range_size(range) <= RS_PAGE) {
		for (uint64_t slot = rs_align_up(range.start, RS_WORD); slot + RS_WORD <= range.end;
		     slot += RS_WORD)
			note_stale(walk->types, slot, rs_walk_address(walk, slot));
		return;
	}
	for (struct rs_word_walk words = rs_word_walk_over(walk->types->heap, range);
	     rs_word_walk_next(&words);)
		note_stale(walk->types, words.address, words.word);
}

void rs_walk_weak(struct rs_walk *walk, const struct rs_site *site, struct rs_range range)
{
	struct rs_weak_slots *stale = &walk->types->stale;
	size_t next = stale->count;

	rs_walk_unused(walk, site, range);
	for (; next < stale->count; next++)
		stale->at[next].weakness = RS_WEAK_DECLARED;
}

static inline void note_word(struct rs_walk *walk, struct rs_site *site, uint64_t word)
{
	walk->words[walk->word_count] = (struct rs_typed_word){ site, word };
	walk->word_count += word != 0;
	if (walk->word_count == RS_COUNT(walk->words))
		walk->follow(walk);
}

static inline void note_slot(struct rs_walk *walk, struct rs_site *site, uint64_t slot)
{
	note_word(walk, site, slot % RS_WORD == 0 ? rs_walk_address(walk, slot) : 0);
}

void rs_walk_pointer(struct rs_walk *walk, struct rs_site *site, const char *step,
		     struct rs_layout_of_type *pointee, uint64_t word)
{
	if (walk->observer) {
		walk->observer->pointer(walk->observer, word);
		return;
	}
	site = child(walk->types, site, step, rs_layout_pointer_to(walk->types, pointee));
	if (site)
		note_word(walk, site, word);
}

static void plan_gap(struct rs_site *site, uint64_t start, uint64_t end)
{
	if (!site->layout->partial && !site->loose && start + RS_WORD <= end)
		site->parts[site->part_count++] =
			(struct rs_part){ .offset = start, .size = end - start };
}

static struct rs_part part_at(struct rs_types *types, struct rs_site *site, uint64_t offset)
{
	struct rs_layout_of_type *layout = site->layout;
	bool array = layout->form == RS_FORM_ARRAY && layout->length > 1;
	struct rs_site *each = array ? child(types, site, "[]", layout->element) : site;

	if (!each || each->layout->form != RS_FORM_POINTER || each->layout->kind || layout->kind)
		return (struct rs_part){ .offset = offset, .site = site };
	return (struct rs_part){ .offset = offset,
				 .site = each,
				 .pointers = array ? layout->length : 1 };
}

static void plan(struct rs_types *types, struct rs_site *site)
{
	const struct rs_layout_of_type *layout = site->layout;
	uint64_t covered = 0;

	site->planned = true;
	site->parts = calloc(2 * layout->count + 1, sizeof *site->parts);
	types->failed |= !site->parts;
	for (size_t i = 0; site->parts && i < layout->count; i++) {
		const struct rs_member *member = &layout->at[i];
		struct rs_layout_of_type *inner = member->layout;

		if (inner->inert)
			continue;
		plan_gap(site, covered, member->offset);
		/* What follows an array without a length, or a lone element, is more of it. */
		bool open = inner->form == RS_FORM_ARRAY && inner->length <= 1;

		covered = open && i + 1 == layout->count
				  ? layout->size
				  : rs_max(covered, member->offset + inner->size);
		/* Only corrupt DWARF has a struct within itself. */
		if (!inner->has_pointers || inner->weight >= layout->weight)
			continue;
		struct rs_site *part = child(types, site, step_to(types, member), inner);

		if (!part)
			continue;
		part->last = site->last && i + 1 == layout->count;
		site->parts[site->part_count++] = part_at(types, part, member->offset);
	}
	if (site->parts)
		plan_gap(site, covered, layout->size);
}

/* NOLINTBEGIN(misc-no-recursion): to DEEPEST */
void rs_walk_members(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	if (walk->observer) {
		walk->observer->members(walk->observer);
		return;
	}
	if (!site->planned)
		plan(walk->types, site);
	for (size_t i = 0; i < site->part_count; i++) {
		const struct rs_part *part = &site->parts[i];
		uint64_t at = address + part->offset;

		if (part->pointers > 0)
			for (uint64_t index = 0; index < part->pointers; index++)
				note_slot(walk, part->site, at + index * RS_WORD);
		else if (part->site)
			rs_walk_region(walk, (struct rs_region){ part->site, at, 1 });
		else
			rs_walk_unused(walk, site, (struct rs_range){ at, at + part->size });
	}
}

static void walk_array(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	const struct rs_blocks *blocks = &walk->types->heap->blocks;
	const struct rs_layout_of_type *array = site->layout;
	struct rs_region region = { child(walk->types, site, "[]", array->element), address,
				    array->length };
	/* One that has no room begins where its block ends, and perhaps the next begins. */
	uint64_t inside = address - (array->length == 0);
	uint64_t start = site->last && array->length <= 1 ? rs_blocks_find(blocks, inside) : 0;

	if (!region.site)
		return;
	if (start != 0) {
		region.site->loose = true;
		region.count =
			(rs_blocks_range(blocks, start).end - address) / array->element->size;
	}
	rs_walk_region(walk, region);
}

static inline void walk_value(struct rs_walk *walk, struct rs_site *site, uint64_t address)
{
	const struct rs_layout_of_type *layout = site->layout;

	if (layout->kind)
		layout->kind->walk(walk, site, address);
	else if (layout->form == RS_FORM_STRUCT)
		rs_walk_members(walk, site, address);
	else if (layout->form == RS_FORM_POINTER)
		note_slot(walk, site, address);
	else if (layout->form == RS_FORM_ARRAY)
		walk_array(walk, site, address);
	else /* Any member of a union may be the one in use. */
		for (uint64_t at = 0; at + RS_WORD <= rs_min(layout->size, RS_PAGE); at += RS_WORD)
			rs_walk_pointer(walk, site, "", NULL, rs_walk_address(walk, address + at));
}

void rs_walk_region(struct rs_walk *walk, struct rs_region region)
{
	const struct rs_layout_of_type *layout = region.site->layout;

	if (!walk->ids)
		region.count = rs_min(region.count, SAMPLED_ELEMENTS);
	if (!layout->has_pointers) {
		if (layout->inert && layout->size > 1)
			rs_walk_unused(
				walk, region.site,
				(struct rs_range){ region.address,
						   region.address + region.count * layout->size });
		return;
	}
	if (walk->depth == DEEPEST) {
		walk->types->failed |= !rs_array_push(&walk->queue, region);
		return;
	}
	walk->depth++;
	for (uint64_t i = 0; i < region.count; i++)
		walk_value(walk, region.site, region.address + i * layout->size);
	walk->depth--;
}
/* NOLINTEND(misc-no-recursion) */

void rs_walk_values(struct rs_walk *walk, struct rs_site *site, const char *step,
		    struct rs_layout_of_type *layout, uint64_t address, uint64_t count)
{
	if (walk->observer) {
		walk->observer->values(walk->observer, step, layout, address, count);
		return;
	}
	site = layout && layout->size > 0 ? child(walk->types, site, step, layout) : NULL;
	if (site)
		rs_walk_region(walk, (struct rs_region){ site, address, count });
}

void rs_walk_guess(struct rs_walk *walk, struct rs_site *site, struct rs_layout_of_type *layout,
		   uint64_t address)
{
	site = child(walk->types, site, "", layout);
	if (!site)
		return;
	site->guessed = site->loose = true;
	rs_walk_region(walk, (struct rs_region){ site, address, 1 });
}

static const struct rs_lead *lead_to(struct rs_types *types, const struct rs_site *site,
				     const char *step, struct rs_layout_of_type *layout)
{
	struct key key = { SORT_LEAD, site, step, layout };
	const struct rs_lead *known = rs_map_find(&types->sites, &key, sizeof key);

	if (known)
		return known;
	struct rs_site from = below(types, site, step, NULL);
	const struct rs_type *type = rs_types_add(
		types, (struct rs_type){ .name = layout->name,
					 .evidence = site->guessed ? RS_BY_STRUCTURE : RS_BY_DWARF,
					 .layout = layout,
					 .role = layout->role,
					 .element = layout->entry_name });
	struct rs_lead lead = rs_walk_lead(types, &from, type, layout, RS_TRUST_CONTAINER);

	return keep(types, key, &lead, sizeof lead);
}

struct rs_site *rs_walk_enter(struct rs_walk *walk, struct rs_site *site,
			      const struct rs_target *target)
{
	struct rs_types *types = walk->types;
	const struct rs_blocks *blocks = &types->heap->blocks;
	uint64_t address = target->address;
	uint64_t start = rs_blocks_find(blocks, address);

	if (walk->observer)
		return target->layout && walk->observer->enter(walk->observer, target)
			       ? outermost(types, NULL, target->layout)
			       : NULL;
	if (start == 0 || !target->layout || (start != address && !target->interior))
		return NULL;
	uint64_t end = rs_blocks_range(blocks, start).end;

	/* A block with much more room is a pool, of which the container has only a part. */
	if (target->size > end - address ||
	    !rs_size_fits(address - start + target->size, end - start))
		return NULL;
	const struct rs_lead *lead =
		lead_to(types, site, target->step ? target->step : "", target->layout);
	uint32_t rank = rs_blocks_rank(blocks, start);

	if (!lead || !lead->inside || !rs_walk_claim(walk, start, rank, lead->link))
		return NULL;
	if (walk->ids && (lead->link->storage || target->filling.entries != 0))
		rs_types_fill(types, rank, target->filling);
	rs_walk_unused(walk, lead->inside, (struct rs_range){ address + target->size, end });
	return lead->inside;
}

void rs_walk_storage(struct rs_walk *walk, struct rs_site *site, struct rs_layout_of_type *storage,
		     uint64_t address, uint64_t entries, uint64_t capacity)
{
	uint64_t each = storage ? storage->element->size : 0;

	if (each == 0 || entries > capacity || capacity > UINT64_MAX / each)
		return;
	struct rs_target target = { .address = address,
				    .size = capacity * each,
				    .layout = storage,
				    .filling = { entries, entries * each } };
	struct rs_site *inside = rs_walk_enter(walk, site, &target);

	if (!inside)
		return;
	rs_walk_values(walk, inside, "[]", storage->element, address, entries);
	rs_walk_unused(walk, inside,
		       (struct rs_range){ address + entries * each, address + target.size });
}

/* One word of a variable is all that is known of it, so a container tells only its name. */
static void walk_lone_word(struct rs_walk *walk, struct rs_site *site, uint64_t offset,
			   uint64_t word)
{
	for (int depth = 0; site && depth < DEEPEST; depth++) {
		const struct rs_layout_of_type *layout = site->layout;
		const struct rs_member *found = NULL;

		if (layout->form == RS_FORM_POINTER) {
			note_word(walk, site, word);
			return;
		}
		for (size_t i = 0; layout->form == RS_FORM_STRUCT && i < layout->count; i++)
			if (layout->at[i].layout->has_pointers &&
			    offset - layout->at[i].offset < layout->at[i].layout->size)
				found = &layout->at[i];
		if (!found || layout->kind) {
			rs_walk_pointer(walk, site, "", NULL, word);
			return;
		}
		offset -= found->offset;
		site = child(walk->types, site, step_to(walk->types, found), found->layout);
	}
}

void rs_walk_observe(struct rs_types *types, struct rs_layout_of_type *layout, uint64_t address,
		     struct rs_observer *observer)
{
	struct rs_walk walk = { .types = types, .observer = observer };
	struct rs_site *site = outermost(types, NULL, layout);

	if (site)
		layout->kind->walk(&walk, site, address);
}

void rs_walk_variable(struct rs_walk *walk, const struct rs_typed_variable *variable)
{
	struct rs_site *site = outermost(walk->types, NULL, variable->layout);

	if (site && variable->range.end != 0)
		rs_walk_region(walk, (struct rs_region){ site, variable->range.start, 1 });
	else if (site)
		walk_lone_word(walk, site, variable->offset, variable->value);
}
