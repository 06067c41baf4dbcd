#include "libheap/findings/piles.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "libheap/findings/residence.h"

enum {
	MANY = 16 /* blocks for each one above them */
};

struct finder {
	struct rs_piles *piles;
	const struct rs_owners *owners;
	const struct rs_retention *folds;
	uint64_t least_bytes;
	struct rs_map indices; /* of branches */
	bool failed;
};

static struct rs_branch *branch_at(const struct finder *finder, uint32_t index)
{
	return &finder->piles->branches.at[index];
}

static size_t write_key(const struct finder *finder, const struct rs_fold *fold, char *key,
			size_t size)
{
	const struct rs_owner *owner = &finder->owners->at[fold->owner];
	const struct rs_type *type = fold->type;
	int length = !type ? snprintf(key, size, "owner %" PRIx64 " %s", owner->address, owner->name)
			   : snprintf(key, size, "%" PRIu32 " %s %s",
				      finder->piles->branch_of[fold->parent], fold->step,
				      type->evidence > RS_BY_LOOK ? type->name
				      : strchr(type->shape, 'p') ? "links"
								 : "data");

	return rs_min((size_t)length, size - 1);
}

static bool add_branch(struct finder *finder, const struct rs_fold *fold)
{
	uint32_t index = (uint32_t)finder->piles->branches.count;
	struct rs_branch fresh = { .parent = index, .top = index, .fold = fold };

	if (fold->type) {
		fresh.parent = finder->piles->branch_of[fold->parent];
		fresh.top = branch_at(finder, fresh.parent)->top;
		fresh.next_sibling = branch_at(finder, fresh.parent)->first_child;
		branch_at(finder, fresh.parent)->first_child = index;
	}
	return rs_array_push(&finder->piles->branches, fresh);
}

static bool merge_fold(struct finder *finder, size_t index, uint64_t unwritten)
{
	const struct rs_fold *fold = &finder->folds->at[index];
	uint32_t next = (uint32_t)finder->piles->branches.count;
	char key[RS_TRAIL_SIZE];
	size_t size = write_key(finder, fold, key, sizeof key);
	const uint32_t *known = rs_map_find(&finder->indices, key, size);

	if (!known && (!(known = rs_map_add(&finder->indices, key, size, &next, sizeof next)) ||
		       !add_branch(finder, fold)))
		return false;
	struct rs_branch *branch = branch_at(finder, *known);

	finder->piles->branch_of[index] = *known;
	if (fold->retained.bytes > branch->fold->retained.bytes)
		branch->fold = fold;
	branch->threads += !fold->type && index % 2 == 0;
	branch->own.blocks += fold->own.blocks;
	branch->own.bytes += fold->own.bytes;
	branch->filling.entries += fold->filling.entries;
	branch->filling.used_bytes += fold->filling.used_bytes;
	branch->own_resident += fold->own.bytes - unwritten;
	return true;
}

static bool merge_folds(struct finder *finder, const struct rs_heap *heap)
{
	RS_AUTO_FREE uint64_t *unwritten = calloc(finder->folds->count + 1, sizeof *unwritten);

	finder->piles->branch_of = calloc(finder->folds->count + 1, sizeof(uint32_t));
	if (!unwritten || !finder->piles->branch_of)
		return false;
	rs_folds_unwritten(heap, finder->folds, unwritten);
	for (size_t i = 0; i < finder->folds->count; i++)
		if (!merge_fold(finder, i, unwritten[i]))
			return false;
	for (uint32_t i = (uint32_t)finder->piles->branches.count; i-- > 0;) {
		struct rs_branch *branch = branch_at(finder, i);

		branch->resident += branch->own_resident;
		if (branch->parent != i)
			branch_at(finder, branch->parent)->resident += branch->resident;
	}
	return true;
}

/* Objects of many classes may fill one container. */
static uint64_t count_peers(const struct finder *finder, const struct rs_branch *branch)
{
	uint64_t blocks = 0;

	if (!*branch->fold->step && branch->fold->type->evidence < RS_BY_VTABLE)
		return branch->own.blocks;
	for (uint32_t i = branch_at(finder, branch->parent)->first_child; i != 0;
	     i = branch_at(finder, i)->next_sibling) {
		const struct rs_branch *peer = branch_at(finder, i);

		if (peer == branch ||
		    (peer->filling.entries == 0 && strcmp(peer->fold->step, branch->fold->step) == 0))
			blocks += peer->own.blocks;
	}
	return blocks;
}

static uint64_t fan_out(const struct finder *finder, const struct rs_branch *branch)
{
	return branch->fold->type ? count_peers(finder, branch) /
					    rs_max(branch_at(finder, branch->parent)->own.blocks, 1)
				  : 0;
}

/* Sixty-four shards of a table are many, but it is their entries that pile up. */
static bool fans_wider_below(const struct finder *finder, const struct rs_branch *from)
{
	uint64_t width = fan_out(finder, from);

	for (uint32_t i = from->first_child; i != 0;) {
		const struct rs_branch *branch = branch_at(finder, i);
		bool has_most = branch->resident > from->resident / 2;

		if (has_most && fan_out(finder, branch) > width)
			return true;
		i = has_most ? branch->first_child : branch->next_sibling;
	}
	return false;
}

/* The container's path, not that of what one of its elements points to. */
static void cut_at_elements(char *path, const char *step)
{
	char *end = strchr(path, '\0');
	char *own = end - rs_min(strlen(step), (size_t)(end - path));

	for (char *at = own; (at = strstr(at, "[]")); at++)
		end = at;
	while (end - path > 2 && strncmp(end - 2, "[]", 2) == 0)
		end -= 2;
	*end = '\0';
}

static uint64_t count_entries(const struct finder *finder, const struct rs_branch *entry, bool many)
{
	const struct rs_branch *above = branch_at(finder, entry->parent);

	if (!many)
		return entry->filling.entries ? entry->filling.entries : entry->own.blocks;
	return above->filling.entries && RS_BEGINS(entry->fold->step, "[]")
		       ? above->filling.entries
		       : count_peers(finder, entry);
}

static void add_pile(struct finder *finder, uint32_t index, bool many)
{
	const struct rs_branch *entry = branch_at(finder, index);
	struct rs_piles *piles = finder->piles;
	struct rs_pile pile = { .entry = index,
				.heaviest = index,
				.many = many,
				.entries = count_entries(finder, entry, many) };

	rs_fold_trail(finder->folds, finder->owners, entry->fold, pile.path);
	if (many)
		cut_at_elements(pile.path, entry->fold->step);
	for (size_t i = 0; i < piles->count; i++) {
		const struct rs_branch *rival = branch_at(finder, piles->at[i].entry);

		if (rival->top != entry->top || strcmp(piles->at[i].path, pile.path) != 0)
			continue;
		if ((many ? entry->resident : entry->own_resident) >
		    (piles->at[i].many ? rival->resident : rival->own_resident))
			piles->at[i] = pile;
		return;
	}
	finder->failed |= !rs_array_push(piles, pile);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the folds */
static void descend(struct finder *finder, uint32_t index)
{
	const struct rs_branch *branch = branch_at(finder, index);
	uint64_t rest = branch->resident;
	uint32_t largest_small = 0;

	if (fan_out(finder, branch) >= MANY && !fans_wider_below(finder, branch)) {
		add_pile(finder, index, true);
		return;
	}
	for (uint32_t i = branch->first_child; i != 0; i = branch_at(finder, i)->next_sibling) {
		uint64_t resident = branch_at(finder, i)->resident;

		if (resident >= finder->least_bytes) {
			descend(finder, i);
			rest -= resident;
		} else if (!largest_small || resident > branch_at(finder, largest_small)->resident) {
			largest_small = i;
		}
	}
	if (rest < finder->least_bytes)
		return;
	if (branch->own_resident < rest / 2 &&
	    fan_out(finder, branch_at(finder, largest_small)) >= MANY)
		add_pile(finder, largest_small, true);
	add_pile(finder, index, false);
}

static bool lies_within(const char *trail, const char *path)
{
	size_t length = strlen(path);

	return strncmp(trail, path, length) == 0 && !isalnum((uint8_t)trail[length]) &&
	       trail[length] != '_';
}

static void assign(const struct finder *finder, uint32_t index)
{
	struct rs_branch *branch = branch_at(finder, index);
	struct rs_piles *piles = finder->piles;
	struct rs_pile *best = NULL;
	char trail[RS_TRAIL_SIZE];

	rs_fold_trail(finder->folds, finder->owners, branch->fold, trail);
	for (struct rs_pile *pile = piles->at; pile && pile < piles->at + piles->count; pile++)
		if (branch_at(finder, pile->entry)->top == branch->top &&
		    lies_within(trail, pile->path) &&
		    (!best || strlen(pile->path) > strlen(best->path)))
			best = pile;
	if (!best)
		return;
	branch->pile = (uint32_t)(best - piles->at) + 1;
	best->all.blocks += branch->own.blocks;
	best->all.bytes += branch->own.bytes;
	best->resident_bytes += branch->own_resident;
	if (branch->own_resident > branch_at(finder, best->heaviest)->own_resident)
		best->heaviest = index;
}

bool rs_piles_find(struct rs_piles *piles, const struct rs_heap *heap,
		   const struct rs_owners *owners, const struct rs_retention *retention,
		   uint64_t least_bytes)
{
	struct finder finder = {
		.piles = piles, .owners = owners, .folds = retention, .least_bytes = least_bytes
	};

	finder.failed = !merge_folds(&finder, heap);
	rs_map_free(&finder.indices);
	for (uint32_t i = 0; !finder.failed && i < piles->branches.count; i++) {
		const struct rs_branch *top = branch_at(&finder, branch_at(&finder, i)->top);

		if (top->resident < least_bytes ||
		    owners->at[top->fold->owner].tier == RS_TIER_LEAKED)
			continue;
		if (top->top == i)
			descend(&finder, i);
		assign(&finder, i);
	}
	return !finder.failed;
}

void rs_piles_free(struct rs_piles *piles)
{
	rs_array_free(piles);
	rs_array_free(&piles->branches);
	free(piles->branch_of);
	piles->branch_of = NULL;
}
