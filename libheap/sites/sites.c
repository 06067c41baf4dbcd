#include "libheap/sites/sites.h"

enum {
	VOTERS = 64
};

static double at_least(double estimate, uint64_t sampled)
{
	return estimate > (double)sampled ? estimate : (double)sampled;
}

static const char *owner_of(struct rs_sites *sites, uint32_t rank)
{
	static const char nobody[] = "";
	char trail[RS_TRAIL_SIZE];

	if (!(RS_OWNED_STATES >> sites->states[rank] & 1))
		return nobody;
	uint32_t fold = sites->retention->fold_of[rank];
	const char *const *known = rs_map_find(&sites->trails, &fold, sizeof fold);

	if (known)
		return *known;
	rs_fold_trail(sites->retention, sites->owners, &sites->retention->at[fold], trail);
	const char *text = rs_types_text(sites->types, "%s", trail);

	sites->types->failed |= !rs_map_add(&sites->trails, &fold, sizeof fold, &text, sizeof text);
	return text;
}

static void absorb(struct rs_site *site, const struct rs_site *more)
{
	for (size_t i = 0; i < more->sampled.blocks && site->sampled.blocks + i < RS_SITE_ADDRESSES;
	     i++)
		site->starts[site->sampled.blocks + i] = more->starts[i];
	site->sampled.blocks += more->sampled.blocks;
	site->sampled.bytes += more->sampled.bytes;
	site->estimated_blocks += more->estimated_blocks;
	site->estimated_bytes += more->estimated_bytes;
	site->least_size = rs_min(site->least_size, more->least_size);
	site->greatest_size = rs_max(site->greatest_size, more->greatest_size);
	if (site->type == more->type) {
		site->lead += more->lead;
	} else if (site->lead >= more->lead) {
		site->lead -= more->lead;
	} else {
		site->type = more->type;
		site->lead = more->lead - site->lead;
	}
}

static bool add(struct rs_sites *sites, const struct rs_birth *birth, uint64_t start, uint32_t rank)
{
	uint64_t size = rs_blocks_size(&sites->types->heap->blocks, start);
	struct rs_site one = { .key = { owner_of(sites, rank),
					rs_backtraces_id(sites->backtraces, birth),
					sites->states[rank] },
			       .sampled = { 1, size },
			       .estimated_blocks = birth->weight,
			       .estimated_bytes = birth->weight * (double)size,
			       .least_size = birth->size,
			       .greatest_size = birth->size,
			       .starts = { start } };
	struct rs_site *site = rs_map_find(&sites->by_key, &one.key, sizeof one.key);

	if (!site || site->sampled.blocks < VOTERS) {
		one.type = rs_type_of_block(sites->types, start);
		one.lead = 1;
	}
	if (site) {
		absorb(site, &one);
		return true;
	}
	site = rs_map_add(&sites->by_key, &one.key, sizeof one.key, &one, sizeof one);
	return site && rs_array_push(sites, site);
}

static int compare_fates(const struct rs_site *a, const struct rs_site *b)
{
	return a->key.state != b->key.state
		       ? rs_compare(a->key.state, b->key.state)
		       : rs_compare((uintptr_t)a->key.owner, (uintptr_t)b->key.owner);
}

static int compare_keys(const void *left, const void *right, void *backtraces)
{
	const struct rs_site *a = *(struct rs_site *const *)left;
	const struct rs_site *b = *(struct rs_site *const *)right;
	int order = compare_fates(a, b);

	return order ? order
		     : rs_backtraces_compare(backtraces, a->key.backtrace, b->key.backtrace);
}

static bool may_be(const struct rs_sites *sites, size_t cut, size_t other)
{
	return other < sites->count && compare_fates(sites->at[cut], sites->at[other]) == 0 &&
	       rs_backtraces_may_be(sites->backtraces, sites->at[cut]->key.backtrace,
				    sites->at[other]->key.backtrace);
}

/* Frames of varying size cut one stack at several depths. Those become one site, which has only the
 * calls that all of them show. One that may be any of several stays apart. */
static void join_cut(struct rs_sites *sites)
{
	size_t kept = 0;

	if (sites->count > 0)
		qsort_r(sites->at, sites->count, sizeof(struct rs_site *), compare_keys,
			sites->backtraces);
	for (size_t first = 0, end; first < sites->count; first = end) {
		for (end = first + 1; may_be(sites, end - 1, end);)
			end++;
		if (may_be(sites, first, end))
			end = first + 1;
		for (size_t i = first + 1; i < end; i++)
			absorb(sites->at[first], sites->at[i]);
		sites->at[kept++] = sites->at[first];
	}
	sites->count = kept;
}

/* The blocks of one state and owner. */
struct fate {
	double estimated_bytes;
	uint64_t bytes;
};

static struct fate *fate_of(struct rs_map *fates, const char *owner, uint32_t state, bool enter)
{
	const struct rs_site_key key = { owner, .state = state };
	struct fate *known = rs_map_find(fates, &key, sizeof key);

	return known || !enter
		       ? known
		       : rs_map_add(fates, &key, sizeof key, &(struct fate){ 0 }, sizeof *known);
}

/* A weight takes each block to last. Of a queue or a cache that turns over, the young samples are
 * all there and the older blocks are not, so the sites can have no more than their owner has. */
static bool bound_estimates(struct rs_sites *sites)
{
	const uint64_t passing =
		sites->wanted & (RS_OWNED_STATES | UINT64_C(1) << RS_STATE_GARBAGE);
	const struct rs_blocks *blocks = &sites->types->heap->blocks;
	RS_CLEANUP(rs_map_free) struct rs_map fates = { 0 };
	struct rs_block_walk walk = { .blocks = blocks };
	struct fate *fate;

	for (size_t i = 0; i < sites->count; i++) {
		const struct rs_site *site = sites->at[i];

		if (!(passing >> site->key.state & 1))
			continue;
		if (!(fate = fate_of(&fates, site->key.owner, site->key.state, true)))
			return false;
		fate->estimated_bytes += site->estimated_bytes;
	}
	for (uint32_t rank = 0; rs_map_count(&fates) > 0 && rank < blocks->count; rank++) {
		uint64_t start = rs_block_walk_next(&walk);

		if ((passing >> sites->states[rank] & 1) &&
		    (fate = fate_of(&fates, owner_of(sites, rank), sites->states[rank], false)))
			fate->bytes += rs_blocks_size(blocks, start);
	}
	for (size_t i = 0; i < sites->count; i++) {
		struct rs_site *site = sites->at[i];

		fate = fate_of(&fates, site->key.owner, site->key.state, false);
		if (!fate || fate->estimated_bytes <= (double)fate->bytes)
			continue;
		double share = (double)fate->bytes / fate->estimated_bytes;

		site->estimated_blocks =
			at_least(site->estimated_blocks * share, site->sampled.blocks);
		site->estimated_bytes =
			at_least(site->estimated_bytes * share, site->sampled.bytes);
	}
	return true;
}

static int compare_for_answer(const void *left, const void *right)
{
	static const uint8_t places[RS_STATES] = {
		[RS_STATE_LEAKED] = 0,    [RS_STATE_INDIRECT] = 1, [RS_STATE_POSSIBLE] = 2,
		[RS_STATE_REACHABLE] = 3, [RS_STATE_GARBAGE] = 4,  [RS_STATE_SUPPRESSED] = 5
	};
	const struct rs_site *a = *(struct rs_site *const *)left;
	const struct rs_site *b = *(struct rs_site *const *)right;

	if (a->key.state != b->key.state)
		return rs_compare(places[a->key.state], places[b->key.state]);
	if (a->estimated_bytes != b->estimated_bytes)
		return a->estimated_bytes > b->estimated_bytes ? -1 : 1;
	return rs_compare(a->starts[0], b->starts[0]);
}

int rs_sites_find(struct rs_sites *sites, struct rs_error *err)
{
	const struct rs_heap *heap = sites->types->heap;
	const struct rs_births *births = &heap->subject->image->births;

	for (size_t i = 0; i < births->count; i++) {
		const struct rs_birth *birth = &births->at[i];
		uint64_t start = rs_blocks_find(&heap->blocks, birth->address);

		if (!start || rs_backtraces_birth(sites->backtraces, start) != birth)
			continue;
		uint32_t rank = rs_blocks_rank(&heap->blocks, start);

		sites->joined++;
		if ((sites->wanted >> sites->states[rank] & 1) && !add(sites, birth, start, rank))
			return rs_fail_memory(err);
	}
	join_cut(sites);
	if (!bound_estimates(sites))
		return rs_fail_memory(err);
	rs_array_sort(sites, compare_for_answer);
	return sites->types->failed ? rs_fail_memory(err) : RS_OK;
}

void rs_sites_free(struct rs_sites *sites)
{
	rs_array_free(sites);
	rs_map_free(&sites->by_key);
	rs_map_free(&sites->trails);
}
