#include "libheap/findings/piles.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "libheap/findings/entries.h"
#include "libheap/findings/kinds.h"
#include "libheap/findings/residence.h"

enum {
	MANY = 16 /* blocks for each one above them */
};

struct finder {
	struct rs_piles *piles;
	const struct rs_inquiry *inquiry;
	const struct rs_owners *owners;
	const struct rs_retention *folds;
	uint64_t least_bytes;
	struct rs_map indices; /* of limbs */
	bool failed;
};

static struct rs_limb *limb_at(const struct finder *finder, uint32_t index)
{
	return &finder->piles->limbs.at[index];
}

static size_t write_key(const struct finder *finder, const struct rs_fold *fold, char *key,
			size_t size)
{
	const struct rs_owner *owner = &finder->owners->at[fold->owner];
	const struct rs_type *type = fold->type;
	int length =
		!type ? snprintf(key, size, "owner %" PRIx64 " %s",
				 owner->identity ? owner->identity : owner->address, owner->name)
		      : snprintf(key, size, "%" PRIu32 " %s %s",
				 finder->piles->limb_of[fold->parent], fold->step,
				 type->evidence > RS_BY_LOOK ? type->name
				 : strchr(type->shape, 'p')  ? "links"
							     : "data");

	return rs_min((size_t)length, size - 1);
}

static bool add_limb(struct finder *finder, const struct rs_fold *fold)
{
	uint32_t index = (uint32_t)finder->piles->limbs.count;
	struct rs_limb fresh = { .parent = index, .top = index, .fold = fold };

	if (fold->type) {
		fresh.parent = finder->piles->limb_of[fold->parent];
		fresh.top = limb_at(finder, fresh.parent)->top;
		fresh.next_sibling = limb_at(finder, fresh.parent)->first_child;
		limb_at(finder, fresh.parent)->first_child = index;
	}
	return rs_array_push(&finder->piles->limbs, fresh);
}

static bool merge_fold(struct finder *finder, size_t index, uint64_t unwritten)
{
	const struct rs_fold *fold = &finder->folds->at[index];
	uint32_t next = (uint32_t)finder->piles->limbs.count;
	char key[RS_TRAIL_SIZE];
	size_t size = write_key(finder, fold, key, sizeof key);
	const uint32_t *known = rs_map_find(&finder->indices, key, size);

	if (!known && (!(known = rs_map_add(&finder->indices, key, size, &next, sizeof next)) ||
		       !add_limb(finder, fold)))
		return false;
	struct rs_limb *limb = limb_at(finder, *known);

	finder->piles->limb_of[index] = *known;
	if (fold->retained.bytes > limb->fold->retained.bytes)
		limb->fold = fold;
	limb->threads += !fold->type && index % 2 == 0;
	limb->own.blocks += fold->own.blocks;
	limb->own.bytes += fold->own.bytes;
	limb->filling.entries += fold->filling.entries;
	limb->filling.used_bytes += fold->filling.used_bytes;
	limb->own_resident += fold->own.bytes - unwritten;
	return true;
}

static bool merge_folds(struct finder *finder, const struct rs_heap *heap)
{
	RS_AUTO_FREE uint64_t *unwritten = calloc(finder->folds->count + 1, sizeof *unwritten);

	finder->piles->limb_of = calloc(finder->folds->count + 1, sizeof(uint32_t));
	if (!unwritten || !finder->piles->limb_of)
		return false;
	rs_folds_unwritten(heap, finder->folds, unwritten);
	for (size_t i = 0; i < finder->folds->count; i++)
		if (!merge_fold(finder, i, unwritten[i]))
			return false;
	for (uint32_t i = (uint32_t)finder->piles->limbs.count; i-- > 0;) {
		struct rs_limb *limb = limb_at(finder, i);

		limb->resident += limb->own_resident;
		if (limb->parent != i)
			limb_at(finder, limb->parent)->resident += limb->resident;
	}
	return true;
}

/* Objects of many classes may fill one container. */
static uint64_t count_peers(const struct finder *finder, const struct rs_limb *limb)
{
	uint64_t blocks = 0;

	if (!*limb->fold->step && (limb->fold->type->evidence < RS_BY_VTABLE ||
				   limb->fold->type->evidence == RS_BY_RUNTIME))
		return limb->own.blocks;
	for (uint32_t i = limb_at(finder, limb->parent)->first_child; i != 0;
	     i = limb_at(finder, i)->next_sibling) {
		const struct rs_limb *peer = limb_at(finder, i);

		if (peer == limb ||
		    (peer->filling.entries == 0 && peer->fold->type->role != RS_ROLE_INDEX &&
		     peer->fold->borrowed == limb->fold->borrowed &&
		     strcmp(peer->fold->step, limb->fold->step) == 0))
			blocks += peer->own.blocks;
	}
	return blocks;
}

static uint64_t fan_out(const struct finder *finder, const struct rs_limb *limb)
{
	return limb->fold->type ? count_peers(finder, limb) /
					  rs_max(limb_at(finder, limb->parent)->own.blocks, 1)
				: 0;
}

/* Sixty-four shards of a table are many, but it is their entries that pile up. */
static bool fans_wider_below(const struct finder *finder, const struct rs_limb *from)
{
	uint64_t width = fan_out(finder, from);

	for (uint32_t i = from->first_child; i != 0;) {
		const struct rs_limb *limb = limb_at(finder, i);
		bool has_most = limb->resident > from->resident / 2;

		if (has_most && fan_out(finder, limb) > width)
			return true;
		i = has_most ? limb->first_child : limb->next_sibling;
	}
	return false;
}

/* Nameless blocks full of pointers are one container's chunks. Gives the largest limb of what they
 * point to, if that is many; or else `index`. */
static uint32_t past_chunks(const struct finder *finder, uint32_t index)
{
	const struct rs_limb *limb = limb_at(finder, index);
	uint32_t largest = limb->first_child;

	if (largest == 0 || *limb->fold->step ||
	    strspn(limb->fold->type->shape, "p") < RS_SHAPE_WORDS)
		return index;
	for (uint32_t i = largest; i != 0; i = limb_at(finder, i)->next_sibling)
		if (limb_at(finder, i)->resident > limb_at(finder, largest)->resident)
			largest = i;
	return fan_out(finder, limb_at(finder, largest)) >= 2 * MANY ? largest : index;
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

static uint64_t count_entries(const struct finder *finder, const struct rs_limb *entry, bool many)
{
	const struct rs_limb *above = limb_at(finder, entry->parent);

	if (!many || rs_fold_is_in_pieces(entry->fold))
		return entry->filling.entries ? entry->filling.entries : entry->own.blocks;
	/* A runtime's containers of one type need not hold one sort. */
	if (above->filling.entries && RS_BEGINS(entry->fold->step, "[]") &&
	    (above->own.blocks == 1 || entry->fold->type->evidence != RS_BY_RUNTIME ||
	     entry->own.blocks < above->filling.entries * 3 / 4))
		return above->filling.entries;
	return entry->fold->type->evidence == RS_BY_LOOK && !*entry->fold->step
		       ? rs_count_nameless_entries(finder->inquiry, finder->piles,
						   (uint32_t)(entry - finder->piles->limbs.at))
		       : count_peers(finder, entry);
}

static void add_pile(struct finder *finder, uint32_t index, bool many)
{
	const struct rs_limb *entry = limb_at(finder, index);
	struct rs_piles *piles = finder->piles;
	struct rs_pile pile = { .entry = index,
				.heaviest = index,
				.many = many,
				.entries = count_entries(finder, entry, many) };

	finder->failed |= many && pile.entries == 0;
	rs_fold_trail(finder->folds, finder->owners, entry->fold, pile.path);
	cut_at_elements(pile.path, many ? entry->fold->step : "");
	for (size_t i = 0; i < piles->count; i++) {
		const struct rs_limb *rival = limb_at(finder, piles->at[i].entry);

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
	const struct rs_limb *limb = limb_at(finder, index);
	uint64_t rest = limb->resident;
	uint32_t largest_small = 0;

	if (fan_out(finder, limb) >= MANY && !fans_wider_below(finder, limb)) {
		add_pile(finder, past_chunks(finder, index), true);
		return;
	}
	for (uint32_t i = limb->first_child; i != 0; i = limb_at(finder, i)->next_sibling) {
		uint64_t resident = limb_at(finder, i)->resident;

		if (resident >= finder->least_bytes) {
			descend(finder, i);
			rest -= resident;
		} else if (!largest_small || resident > limb_at(finder, largest_small)->resident) {
			largest_small = i;
		}
	}
	if (rest < finder->least_bytes)
		return;
	if (limb->own_resident < rest / 2 &&
	    fan_out(finder, limb_at(finder, largest_small)) >= MANY)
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
	struct rs_limb *limb = limb_at(finder, index);
	struct rs_piles *piles = finder->piles;
	struct rs_pile *best = NULL;
	char trail[RS_TRAIL_SIZE];

	rs_fold_trail(finder->folds, finder->owners, limb->fold, trail);
	for (struct rs_pile *pile = piles->at; pile < rs_array_end(piles); pile++)
		if (limb_at(finder, pile->entry)->top == limb->top &&
		    lies_within(trail, pile->path) &&
		    (!best || strlen(pile->path) > strlen(best->path)))
			best = pile;
	if (!best)
		return;
	limb->pile = (uint32_t)(best - piles->at) + 1;
	best->all.blocks += limb->own.blocks;
	best->all.bytes += limb->own.bytes;
	best->resident_bytes += limb->own_resident;
	if (limb->own_resident > limb_at(finder, best->heaviest)->own_resident)
		best->heaviest = index;
}

/* Whether `host` is larger, and lies further down the same path. */
static bool may_host(const struct finder *finder, const struct rs_pile *host,
		     const struct rs_pile *guest)
{
	return host->resident_bytes > guest->resident_bytes && guest->many &&
	       limb_at(finder, host->entry)->top == limb_at(finder, guest->entry)->top &&
	       lies_within(host->path, guest->path);
}

/* The largest pile that may host this one, and has pointers to many of its entries; or NULL. */
static struct rs_pile *find_host(struct finder *finder, const struct rs_pile *guest)
{
	const struct rs_inquiry *inquiry = finder->inquiry;
	const struct rs_digraph *graph = inquiry->graph;
	struct rs_piles *piles = finder->piles;
	RS_AUTO_FREE uint64_t *pointers = calloc(piles->count, sizeof *pointers);
	struct rs_pile *best = NULL;
	bool any = false;

	finder->failed |= !pointers;
	for (size_t i = 0; pointers && i < piles->count; i++)
		any |= (pointers[i] = may_host(finder, &piles->at[i], guest));
	for (uint32_t rank = 0; any && rank < inquiry->heap->blocks.count; rank++) {
		uint32_t pile = limb_at(finder, rs_limb_index_of(inquiry, piles, rank))->pile;

		if (pile == 0 || pointers[pile - 1] == 0)
			continue;
		for (uint32_t i = graph->first[rank]; i < graph->first[rank + 1]; i++)
			pointers[pile - 1] +=
				rs_limb_index_of(inquiry, piles, graph->edges[i]) == guest->entry;
	}
	for (size_t i = 0; any && i < piles->count; i++)
		if (pointers[i] > 1 + limb_at(finder, guest->entry)->own.blocks / 4 &&
		    (!best || piles->at[i].resident_bytes > best->resident_bytes))
			best = &piles->at[i];
	return best;
}

/* A second way to a pile's parts, such as an index or a stale word, lifts them to where the ways
 * fork. They are no cause of their own. */
static void return_lifted(struct finder *finder, struct rs_pile *guest)
{
	struct rs_piles *piles = finder->piles;
	struct rs_pile *host = find_host(finder, guest);

	if (!host)
		return;
	for (struct rs_limb *limb = piles->limbs.at; limb < rs_array_end(&piles->limbs); limb++)
		if (limb->pile == (size_t)(guest - piles->at) + 1)
			limb->pile = (uint32_t)(host - piles->at) + 1;
	host->all.blocks += guest->all.blocks;
	host->all.bytes += guest->all.bytes;
	host->resident_bytes += guest->resident_bytes;
	guest->resident_bytes = 0;
}

bool rs_piles_find(struct rs_piles *piles, const struct rs_inquiry *inquiry)
{
	const struct rs_owners *owners = inquiry->owners;
	uint64_t least_bytes = inquiry->least_bytes;
	struct finder finder = { .piles = piles,
				 .inquiry = inquiry,
				 .owners = owners,
				 .folds = inquiry->retention,
				 .least_bytes = least_bytes };

	finder.failed = !merge_folds(&finder, inquiry->heap);
	rs_map_free(&finder.indices);
	for (uint32_t i = 0; !finder.failed && i < piles->limbs.count; i++) {
		const struct rs_limb *top = limb_at(&finder, limb_at(&finder, i)->top);

		if (top->resident < least_bytes ||
		    owners->at[top->fold->owner].tier >= RS_TIER_LEAKED ||
		    rs_is_ended_threads(&owners->at[top->fold->owner]))
			continue;
		if (top->top == i)
			descend(&finder, i);
		assign(&finder, i);
	}
	for (size_t i = 0; !finder.failed && i < piles->count; i++)
		return_lifted(&finder, &piles->at[i]);
	return !finder.failed;
}

void rs_piles_free(struct rs_piles *piles)
{
	rs_array_free(piles);
	rs_array_free(&piles->limbs);
	free(piles->limb_of);
	piles->limb_of = NULL;
}
