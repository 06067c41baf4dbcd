/* Objects tell their own types, so one pass in the order of addresses does, and the first holder
 * of a block gives it its link. */
#include "libheap/types/managed.h"

#include "libheap/errands.h"
#include "libheap/runtimes/runtime.h"

/* A container that has more room than this has shrunk. */
#define ROOM_FOR(entries, size) (RS_KIB + rs_max(256, 4 * (size)) * (entries))

/* A member whose block is still to get its link. */
struct debt {
	const struct rs_type *holder;
	const struct rs_type *adopted;
	const char *step;
	uint32_t holder_rank;
};

struct linker {
	struct rs_member_visitor visitor;
	struct rs_types *types;
	uint32_t *ids;
	bool reachable;
	uint32_t rank; /* of the object at hand */
	const struct rs_type *type;
	uint64_t part_bytes;
	const char *key_step;          /* which gives way to any other */
	const struct rs_type *adopted; /* the type of a part that was met before as an object */
	struct rs_errands members;
	struct debt debts[RS_ERRANDS]; /* one for each of those */
};

const struct rs_naming *rs_naming_of(const struct rs_types *types)
{
	return types->heap->runtime ? types->heap->runtime->naming : NULL;
}

uint64_t rs_managed_object(struct rs_types *types, uint64_t start)
{
	const struct rs_naming *naming = rs_naming_of(types);

	return naming && start ? naming->object_in(types, start) : 0;
}

const struct rs_type *rs_managed_type(struct rs_types *types, uint64_t start)
{
	uint64_t object = rs_managed_object(types, start);

	return object ? rs_naming_of(types)->type_of(types, object) : NULL;
}

uint64_t rs_managed_whole(const struct rs_types *types, uint64_t start)
{
	const struct rs_blocks *blocks = &types->heap->blocks;
	uint32_t whole = types->wholes && start ? types->wholes[rs_blocks_rank(blocks, start)] : 0;

	return whole ? rs_blocks_select(blocks, whole - 1) : start;
}

static bool is_wanted(const struct linker *linker, uint32_t rank)
{
	uint8_t state = linker->types->states[rank];

	return linker->reachable ? state <= RS_STATE_POSSIBLE : state != RS_STATE_REACHABLE;
}

/* With no `type`, the namer will guess. With no `step`, the block is a part. */
static uint32_t link_id(struct rs_types *types, const struct rs_type *type,
			const struct rs_type *holder, const char *step)
{
	const void **memo =
		rs_types_memo(types, (uintptr_t)type, (uintptr_t)holder, (uintptr_t)step);

	if (!*memo) {
		struct rs_link link = { .type = type,
					.holder = holder,
					.step = step ? step : "",
					.storage = step && type && type->role == RS_ROLE_STORAGE,
					.held = holder != NULL,
					.part = !step,
					.trust = type || !step ? RS_TRUST_CONTAINER
							       : RS_TRUST_UNTYPED };

		if (!step && holder)
			link.type = rs_types_add(
				types, (struct rs_type){ .name = rs_types_text(types, "part of %s",
									       holder->name),
							 .evidence = RS_BY_RUNTIME,
							 .role = RS_ROLE_INDEX });
		else if (!type)
			link.type = rs_types_intern(types, RS_BY_LOOK, "block");
		*memo = rs_types_link(types, link);
	}
	return ((const struct rs_link *)*memo)->id;
}

static const struct rs_type *known_type(const struct rs_link *link)
{
	return link && link->trust != RS_TRUST_UNTYPED ? link->type : NULL;
}

static const struct rs_link *link_so_far(const struct linker *linker, uint32_t rank)
{
	return linker->ids[rank] ? rs_link_by_id(linker->types, linker->ids[rank]) : NULL;
}

static void link_members(struct linker *linker)
{
	struct rs_types *types = linker->types;
	size_t count = rs_errands_take(&linker->members, &types->heap->blocks, linker->ids,
				       sizeof *linker->ids);

	for (size_t i = 0; i < count; i++)
		if (linker->members.ranks[i] != RS_NO_RANK)
			rs_prefetch(&types->states[linker->members.ranks[i]]);
	for (size_t i = 0; i < count; i++) {
		const struct debt *debt = &linker->debts[i];
		uint32_t rank = linker->members.ranks[i];

		if (rank == RS_NO_RANK || rank == debt->holder_rank || !is_wanted(linker, rank))
			continue;
		const struct rs_link *old = link_so_far(linker, rank);

		if (!old || (!old->part && (!old->held || old->holder == debt->adopted ||
					    old->step == linker->key_step)))
			linker->ids[rank] =
				link_id(types, known_type(old), debt->holder, debt->step);
	}
}

/* False if it is not this object's to link. */
static bool link_part(struct linker *linker, uint64_t address)
{
	struct rs_types *types = linker->types;
	const struct rs_blocks *blocks = &types->heap->blocks;
	uint64_t start = rs_blocks_find(blocks, address);
	uint32_t rank = start ? rs_blocks_rank(blocks, start) : linker->rank;

	if (rank == linker->rank || !is_wanted(linker, rank))
		return false;
	const struct rs_link *old = link_so_far(linker, rank);

	linker->part_bytes += rs_blocks_size(blocks, start);
	if (old && old->part && old->holder != linker->adopted)
		return false;
	if (known_type(old) && !old->part)
		linker->adopted = old->type;
	types->wholes[rank] = linker->rank + 1;
	linker->ids[rank] = link_id(types, NULL, linker->type, NULL);
	return true;
}

static void link_member(struct rs_member_visitor *visitor, const struct rs_object_member *member)
{
	struct linker *linker = (struct linker *)visitor;

	if (member->kind == RS_MEMBER_PART) {
		visitor->knows_part = !link_part(linker, member->value);
		return;
	}
	if (member->kind == RS_MEMBER_KEY && *member->step == '[')
		linker->key_step = member->step;
	linker->debts[linker->members.count] =
		(struct debt){ linker->type, linker->adopted, member->step, linker->rank };
	if (rs_errands_add(&linker->members, &linker->types->heap->blocks, member->value))
		link_members(linker);
}

static void link_object(struct linker *linker, uint64_t start)
{
	struct rs_types *types = linker->types;
	const struct rs_naming *naming = rs_naming_of(types);
	uint32_t *id = &linker->ids[linker->rank];
	const struct rs_link *old = link_so_far(linker, linker->rank);
	uint64_t object = old && old->part ? 0 : naming->object_in(types, start);

	linker->type = object ? naming->type_of(types, object) : NULL;
	if (!linker->type)
		return;
	*id = link_id(types, linker->type, old ? old->holder : NULL, old ? old->step : "");
	linker->part_bytes = linker->visitor.entry_size = 0;
	linker->adopted = NULL;
	uint64_t entries = naming->visit(types, object, &linker->visitor);

	if (linker->type->role == RS_ROLE_STORAGE)
		rs_types_fill(
			types, linker->rank,
			(struct rs_filling){
				entries, rs_min(rs_blocks_size(&types->heap->blocks, start) +
							linker->part_bytes,
						ROOM_FOR(entries, linker->visitor.entry_size)) });
}

void rs_managed_assign(struct rs_types *types, uint32_t *ids, bool reachable)
{
	const struct rs_blocks *blocks = &types->heap->blocks;
	struct rs_block_walk all = { .blocks = blocks };
	struct linker linker = { .visitor.see = link_member,
				 .types = types,
				 .reachable = reachable };

	if (!rs_naming_of(types))
		return;
	if (!types->wholes)
		types->wholes = calloc(blocks->count + 1, sizeof *types->wholes);
	types->failed |= !types->wholes;
	for (linker.ids = ids; !types->failed && linker.rank < blocks->count; linker.rank++) {
		uint64_t start = rs_block_walk_next(&all);

		if (is_wanted(&linker, linker.rank))
			link_object(&linker, start);
	}
	link_members(&linker);
}

struct seeker {
	struct rs_member_visitor visitor;
	struct rs_range target;
	uint64_t budget;
	struct rs_object_member found;
};

static void seek_member(struct rs_member_visitor *visitor, const struct rs_object_member *member)
{
	struct seeker *seeker = (struct seeker *)visitor;

	if (visitor->done)
		return;
	if (rs_range_holds(seeker->target, member->value))
		seeker->found = *member;
	visitor->done = --seeker->budget == 0 || seeker->found.value != 0;
}

bool rs_managed_member(struct rs_types *types, uint64_t holder, uint64_t target, uint64_t *budget,
		       struct rs_object_member *member)
{
	uint64_t object = rs_managed_object(types, holder);
	struct seeker seeker = { .visitor.see = seek_member,
				 .target = rs_blocks_range(&types->heap->blocks, target),
				 .budget = *budget };

	if (object == 0 || *budget == 0)
		return false;
	rs_naming_of(types)->visit(types, object, &seeker.visitor);
	*budget = seeker.budget;
	*member = seeker.found;
	return member->value != 0;
}
