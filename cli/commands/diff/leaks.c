#include "cli/commands/diff/leaks.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/util.h"
#include "cli/output/names.h"

static void copy_lost_groups(const struct side *side, struct amounts *into)
{
	for (size_t i = 0; i < side->groups.count; i++) {
		const struct amount *amount = &side->groups.at[i];
		uint32_t state = amount->group->state;

		if (state == ROOTSCAN_STATE_LEAKED || state == ROOTSCAN_STATE_INDIRECT)
			amounts_add(into, amount->name, amount->bytes, amount->blocks)->group =
				amount->group;
	}
}

/* The state plays no part: a new leak that points to an old one makes that one indirect. */
static void subtract(const struct blocks *new, const struct blocks *old, struct blocks *rest)
{
	for (size_t i = 0, k = 0; i < new->count; i++) {
		const struct rootscan_block *block = &new->at[i];

		while (k < old->count && old->at[k].address < block->address)
			k++;
		if (k == old->count || old->at[k].address != block->address ||
		    old->at[k].size != block->size)
			need_memory(rs_array_push(rest, *block));
	}
}

static int by_kind(const struct rootscan_block *a, const struct rootscan_block *b)
{
	return a->group != b->group ? rs_compare(a->group, b->group) : rs_compare(a->size, b->size);
}

static int by_kind_and_address(const void *first, const void *second)
{
	const struct rootscan_block *a = first, *b = second;
	int order = by_kind(a, b);

	return order ? order : rs_compare(a->address, b->address);
}

static int by_id(const void *first, const void *second)
{
	const struct amount *a = first, *b = second;

	return rs_compare(a->group->id, b->group->id);
}

/* An indirect block comes without its group, and is named by its size. */
static struct amount *add_kind(struct amounts *kinds, const struct amounts *groups,
			       const struct rootscan_block *block)
{
	const struct amount wanted = { .group = &(struct rootscan_group){ .id = block->group } };
	const struct amount *known =
		groups->count ? bsearch(&wanted, groups->at, groups->count, sizeof wanted, by_id)
			      : NULL;
	char name[64];

	snprintf(name, sizeof name, "%s, %" PRIu64 " B", state_name(block->state), block->size);
	struct amount *kind = amounts_add(kinds, known ? known->name : name, 0, 0);

	kind->group = known ? known->group : NULL;
	kind->address = block->address;
	return kind;
}

static void add_up_blocks(struct new_leaks *leaks, const struct side *new)
{
	RS_CLEANUP(amounts_free) struct amounts groups = { 0 };
	struct amount *kind = NULL;

	copy_lost_groups(new, &groups);
	rs_array_sort(&groups, by_id);
	rs_array_sort(&leaks->blocks, by_kind_and_address);
	for (size_t i = 0; i < leaks->blocks.count; i++) {
		const struct rootscan_block *block = &leaks->blocks.at[i];

		if (i == 0 || by_kind(block - 1, block) != 0)
			kind = add_kind(&leaks->after, &groups, block);
		kind->bytes += block->size;
		kind->blocks++;
	}
}

struct new_leaks new_leaks_find(const struct side *old, const struct side *new)
{
	struct new_leaks leaks = { .by_address = sides_are_one_run(old, new) };
	size_t grown = 0;

	if (leaks.by_address) {
		subtract(&new->lost, &old->lost, &leaks.blocks);
		add_up_blocks(&leaks, new);
	} else {
		copy_lost_groups(old, &leaks.before);
		copy_lost_groups(new, &leaks.after);
	}
	leaks.groups = rank_changes(&leaks.before, &leaks.after);
	for (; grown < leaks.groups.count && blocks_change(&leaks.groups.at[grown]) > 0; grown++) {
		leaks.total_bytes += (uint64_t)bytes_change(&leaks.groups.at[grown]);
		leaks.total_blocks += (uint64_t)blocks_change(&leaks.groups.at[grown]);
	}
	leaks.groups.count = grown;
	return leaks;
}

void new_leaks_free(struct new_leaks *leaks)
{
	rs_array_free(&leaks->blocks);
	rs_array_free(&leaks->groups);
	amounts_free(&leaks->before);
	amounts_free(&leaks->after);
}
