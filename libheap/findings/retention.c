#include "libheap/findings/retention.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/cache.h"
#include "base/table.h"
#include "base/team.h"
#include "libheap/findings/outermost.h"
#include "libheap/graph/dominators.h"
#include "libheap/graph/paths.h"
#include "libheap/types/naming.h"
#include "libheap/types/steps.h"

enum {
	DEEPEST_FOLD = 24,
	MOST_FOLDS = 1 << 18, /* beyond the owners' own */
	RECENT_STEPS = 4096,
	AHEAD = 16
};

/* Where a field is at its most, the block has to be asked. */
struct block_facts {
	uint32_t link : 20;
	uint32_t words : 12;
};

enum {
	MOST_LINK = (1 << 20) - 1,
	MOST_WORDS = (1 << 12) - 1
};

struct recent_step {
	uint32_t key[3];
	uint32_t to;
};

struct folder {
	struct rs_retention *retention;
	const struct rs_digraph *graph;
	const struct rs_owners *owners;
	struct rs_types *types;
	struct rs_progress *progress;
	struct rs_error *err;

	size_t jobs;
	atomic_flag half_ready; /* of numbering and naming, one has ended */
	bool dominated;
	struct rs_start *starts;
	struct rs_preorder tree;     /* whose parents become dominators */
	struct block_facts *named;   /* by rank, until they are gathered */
	struct block_facts *facts;   /* by number */
	uint32_t *folds;             /* likewise */
	uint32_t *nearest;           /* by rank; see rs_path_find_owners() */
	uint32_t *before;            /* likewise, if there is a runtime */
	struct rs_dominion *tallies; /* by number */
	uint32_t number;             /* of the block that is being folded */
	uint64_t budget;             /* of members to look at for steps */
	struct rs_map children;      /* of a fold, by their type and step */
	struct recent_step recent[RECENT_STEPS];
};

struct pair {
	struct folder *folder;
	void (*tasks[2])(struct folder *folder);
	atomic_int next;
};

static void take_tasks(void *context, size_t member)
{
	struct pair *pair = context;

	(void)member;
	for (int task; (task = pair->next++) < 2;)
		pair->tasks[task](pair->folder);
}

/* At once, if there is a thread for each. */
static void run_both(struct folder *folder, void (*first)(struct folder *folder),
		     void (*second)(struct folder *folder))
{
	rs_team_run(rs_min(folder->jobs, 2), take_tasks,
		    &(struct pair){ .folder = folder, .tasks = { first, second } });
}

/* False if that fails, or outdates the graph. */
static bool carry_types(struct folder *folder)
{
	struct rs_types *types = folder->types;
	bool is_news = !types->of_reachable;
	struct rs_error err; /* the types remember a failure */

	folder->tree.abandoned =
		rs_types_prepare(types, true, &err) < 0 || (is_news && types->stale.count > 0);
	return !folder->tree.abandoned;
}

static void name_blocks(struct folder *folder)
{
	const struct rs_heap *heap = folder->types->heap;
	struct rs_block_walk walk = { .blocks = &heap->blocks };
	struct rs_onlooker onlooker = { .heap = heap };

	for (uint32_t rank = 0; rank < heap->blocks.count; rank++) {
		uint64_t start = rs_block_walk_next(&walk);
		uint64_t size = rs_blocks_size(&heap->blocks, start);

		folder->named[rank] = (struct block_facts){
			rs_min(rs_link_of_next(folder->types, &onlooker, rank, start, size)->id,
			       MOST_LINK) &
				MOST_LINK,
			rs_min(size / RS_WORD, MOST_WORDS) & MOST_WORDS
		};
	}
}

static void gather_facts(struct folder *folder)
{
	const struct rs_preorder *tree = &folder->tree;

	for (uint32_t number = 1; number < tree->count; number++) {
		rs_prefetch(
			&folder->named[tree->node[rs_min(number + 2 * AHEAD, tree->count - 1)]]);
		folder->facts[number] = folder->named[tree->node[number]];
	}
	rs_table_free(&folder->named);
	rs_table_fault_in(folder->folds, 0, tree->count);
}

static uint64_t start_of(const struct folder *folder, uint32_t number)
{
	return rs_blocks_select(&folder->types->heap->blocks, folder->tree.node[number]);
}

/* 0 for an owner. */
static inline uint64_t size_of(const struct folder *folder, uint32_t number)
{
	uint64_t words = folder->facts[number].words;

	return words < MOST_WORDS
		       ? words * RS_WORD
		       : rs_blocks_size(&folder->types->heap->blocks, start_of(folder, number));
}

static inline const struct rs_link *link_of(const struct folder *folder, uint32_t number)
{
	uint32_t id = folder->facts[number].link;

	return id < MOST_LINK ? rs_link_by_id(folder->types, id)
			      : rs_link_of(folder->types, start_of(folder, number),
					   size_of(folder, number));
}

/* The blocks that no one owner dominates, and no other block. */
struct shared_heads {
	uint64_t *bits; /* by rank */
	uint32_t unmet;
};

static bool meet_shared_head(void *context, uint32_t rank)
{
	struct shared_heads *heads = context;

	heads->unmet -= (uint32_t)(heads->bits[rank / 64] >> rank % 64 & 1);
	return heads->unmet == 0;
}

/* What is shared goes to the nearest owner: a stray pointer into a structure is further from most
 * of it than its own variable is. */
static int find_nearest_owners(struct folder *folder)
{
	const struct rs_preorder *tree = &folder->tree;
	uint64_t blocks = folder->types->heap->blocks.count;
	RS_AUTO_FREE uint64_t *bits = calloc(blocks / 64 + 1, sizeof *bits);
	struct shared_heads heads = { bits, 0 };
	const struct rs_path_query query = { meet_shared_head, &heads, true };

	if (!bits ||
	    (rs_naming_of(folder->types) &&
	     !(folder->before = rs_table_allocate(folder->graph->nodes, sizeof(uint32_t)))))
		return rs_fail_memory(folder->err);
	for (uint32_t number = 1; number < tree->count; number++) {
		if (tree->parent[number] == 0 && tree->node[number] < blocks) {
			bits[tree->node[number] / 64] |= UINT64_C(1) << tree->node[number] % 64;
			heads.unmet++;
		}
	}
	return rs_path_find_owners(folder->nearest, folder->before, folder->graph, folder->owners,
				   &query, folder->err);
}

static void dominate(struct folder *folder)
{
	folder->dominated = rs_dominators_find(&folder->tree) && !folder->tree.abandoned &&
			    find_nearest_owners(folder) == RS_OK;
}

/* This and the next need nothing of each other. Whichever is later has the facts gathered. */
static void number_and_dominate(struct folder *folder)
{
	if (!rs_preorder_search(&folder->tree, folder->starts, folder->owners->count))
		return;
	if (atomic_flag_test_and_set(&folder->half_ready))
		run_both(folder, dominate, gather_facts);
	else
		dominate(folder);
}

static void carry_and_name(struct folder *folder)
{
	if (!carry_types(folder))
		return;
	name_blocks(folder);
	if (atomic_flag_test_and_set(&folder->half_ready))
		gather_facts(folder);
}

/* Nodes of one structure may differ in size, by a tail. */
static bool is_same_kind(const struct rs_type *a, const struct rs_type *b)
{
	return a == b || (a->evidence == RS_BY_LOOK && b->evidence == RS_BY_LOOK &&
			  strchr(a->shape, 'p') && strcmp(a->shape, b->shape) == 0);
}

/* A runtime's objects are often in two containers. This is the way from the nearest owner, as far
 * as the first of that class. */
static const char *shared_step_of(struct folder *folder, const struct rs_type *type)
{
	struct rs_types *types = folder->types;
	uint32_t node = folder->tree.node[folder->number];
	const char *way = "";

	for (int hops = 0; folder->before[node] < types->heap->blocks.count; hops++) {
		const char *step =
			rs_step_from_block(types, folder->before[node], node, &folder->budget);

		node = folder->before[node];
		if (hops == DEEPEST_FOLD)
			return "";
		if (type->role == RS_ROLE_NONE &&
		    rs_type_of_block(types, rs_blocks_select(&types->heap->blocks, node)) == type)
			way = "";
		else if (step && *step)
			way = rs_types_text(types, "%s%s", step, way);
	}
	return way;
}

/* The link of the block at hand may be that of a passing pointer. NULL if it will do. */
static const char *own_step_of(struct folder *folder, uint32_t from, const struct rs_link *link)
{
	const struct rs_fold *above = &folder->retention->at[from];
	const struct rs_preorder *tree = &folder->tree;
	uint32_t block = tree->node[folder->number];

	if (tree->parent[folder->number] == 0 && link->type->evidence == RS_BY_RUNTIME)
		return shared_step_of(folder, link->type);
	if (tree->parent[folder->number] == 0 ||
	    (link->trust == RS_TRUST_CONTAINER && link->type->evidence != RS_BY_RUNTIME))
		return NULL;
	if (!above->type)
		return link->holder || *link->step
			       ? rs_step_from_owner(folder->types, folder->owners, above->owner,
						    block)
			       : NULL;
	return link->held && link->holder != above->type
		       ? rs_step_from_block(folder->types, tree->node[tree->parent[folder->number]],
					    block, &folder->budget)
		       : NULL;
}

/* A block that several ways lead to hangs from their dominator, which does not point at it. It then
 * gets the member by which the search last left that dominator. */
static const char *step_of(struct folder *folder, uint32_t from, const struct rs_link *link)
{
	const struct rs_fold *above = &folder->retention->at[from];
	const struct rs_link *entrance = above->entrance;
	const char *own = own_step_of(folder, from, link);

	if (own)
		return own;
	if (!link->held || (!above->type && from % 2 == 1))
		return "";
	if (link->holder == above->type)
		return link->step;
	if (!entrance)
		return "";
	return link->holder == entrance->type && link->type != entrance->type
		       ? rs_types_text(folder->types, "%s%s", entrance->step, link->step)
		       : entrance->step;
}

/* A runtime's containers are in all structures, so they recur only if their steps do; and a table
 * of tables of tables is no recursion yet. */
static bool is_recurrence(const struct rs_fold *above, const struct rs_fold *fold, int *repeats)
{
	if (fold->type->evidence != RS_BY_RUNTIME || fold->type->role == RS_ROLE_NONE)
		return true;
	return strcmp(above->step, fold->step) == 0 &&
	       ++*repeats > (strcmp(fold->step, "[]") == 0 ? 2 : 0);
}

static uint32_t go_back(struct rs_retention *folds, uint32_t from, uint32_t to)
{
	for (; from != to; from = folds->at[from].parent)
		folds->at[from].bypassed = true;
	return to;
}

static uint32_t make_step(struct folder *folder, uint32_t from, const struct rs_link *link)
{
	struct rs_retention *folds = folder->retention;
	struct rs_fold fold = { .parent = from,
				.owner = folds->at[from].owner,
				.depth = folds->at[from].depth + 1,
				.type = link->type,
				.step = step_of(folder, from, link) };
	const struct rs_link *entrance = folds->at[from].entrance;
	int repeats = 0;

	for (uint32_t above = from; folds->at[above].type; above = folds->at[above].parent) {
		if (!is_same_kind(folds->at[above].type, link->type))
			continue;
		if (is_recurrence(&folds->at[above], &fold, &repeats))
			return go_back(folds, from, above);
		fold.nested = true;
	}
	fold.borrowed = entrance && fold.step == entrance->step && link->holder != entrance->holder;
	const uintptr_t key[] = { from, fold.type->id, *fold.step ? (uintptr_t)fold.step : 0 };
	const uint32_t *known = rs_map_find(&folder->children, key, sizeof key);
	uint32_t next = (uint32_t)folds->count;

	if (known)
		return *known;
	if (folds->at[from].type &&
	    (fold.depth > DEEPEST_FOLD || folds->count > 2 * folder->owners->count + MOST_FOLDS))
		return from;
	folder->types->failed |=
		!rs_map_add(&folder->children, key, sizeof key, &next, sizeof next) ||
		!rs_array_push(folds, fold);
	return folder->types->failed ? from : next;
}

static uint32_t take_step(struct folder *folder, uint32_t from, const struct rs_link *link)
{
	struct rs_fold *above = &folder->retention->at[from];

	if (link->held && link->holder == above->type)
		above->entrance = link;
	const uint32_t key[] = { from, link->id,
				 link->held && above->entrance ? above->entrance->id : 0 };
	struct recent_step *recent =
		&folder->recent[(from * 31 + link->id * 7 + key[2]) % RS_COUNT(folder->recent)];

	if (memcmp(recent->key, key, sizeof key) != 0) {
		memcpy(recent->key, key, sizeof key);
		recent->to = make_step(folder, from, link);
	}
	return recent->to;
}

/* The samples are the blocks whose counts are the latest powers of two, and so spread widely. */
static void join(struct rs_fold *fold, uint32_t rank, uint64_t bytes)
{
	uint64_t count = ++fold->own.blocks;

	fold->own.bytes += bytes;
	for (size_t i = 0; count == 1 && i < RS_FOLD_SAMPLES; i++)
		fold->samples[i] = rank;
	if ((count & (count - 1)) == 0)
		fold->samples[__builtin_ctzll(count) % RS_FOLD_SAMPLES] = rank;
}

static void fill(struct rs_fold *fold, const struct rs_link *link, struct rs_filling filling)
{
	if (link->type != fold->type)
		return;
	fold->storage = true;
	fold->filling.entries += filling.entries;
	fold->filling.used_bytes += filling.used_bytes;
}

static void fold_blocks(struct folder *folder)
{
	const struct rs_blocks *blocks = &folder->types->heap->blocks;
	const struct rs_preorder *tree = &folder->tree;
	uint32_t *folds = folder->folds;

	for (uint32_t number = 1; number < tree->count; number++) {
		uint32_t node = tree->node[number];

		if (number + AHEAD < tree->count) {
			rs_prefetch(&folds[tree->parent[number + AHEAD]]);
			if (folder->types->fillings)
				rs_prefetch(&folder->types->fillings[rs_min(
					tree->node[number + AHEAD], blocks->count)]);
		}
		if (node >= blocks->count) {
			folds[number] = 2 * (node - (uint32_t)blocks->count);
			continue;
		}
		uint32_t above = tree->parent[number] ? folds[tree->parent[number]]
						      : 2 * folder->nearest[node] - 1;
		const struct rs_link *link = link_of(folder, number);

		if (link->part && link->holder == folder->retention->at[above].type) {
			folds[number] = above;
			folder->retention->at[above].parts++;
			folder->retention->at[above].own.bytes += size_of(folder, number);
			continue;
		}
		folder->number = number;
		folds[number] = take_step(folder, above, link);
		join(&folder->retention->at[folds[number]], node, size_of(folder, number));
		if (link->storage)
			fill(&folder->retention->at[folds[number]], link,
			     rs_filling_of(folder->types, node));
	}
}

/* Many ways lead to a service of a framework, and its class says more than any of them. */
static void name_detours(struct folder *folder)
{
	const struct rs_naming *naming = rs_naming_of(folder->types);
	struct rs_retention *folds = folder->retention;

	for (size_t i = 0; naming && naming->detour_to && i < folds->count; i++) {
		struct rs_fold *fold = &folds->at[i];

		if (!fold->type || fold->type->evidence != RS_BY_RUNTIME || fold->own.blocks != 1)
			continue;
		bool among_pointers = folder->owners->at[fold->owner].count > 1 &&
				      fold->type->role == RS_ROLE_NONE;

		if (folds->at[fold->parent].type ? fold->borrowed || !*fold->step
						 : among_pointers && !*fold->step)
			fold->step = naming->detour_to(folder->types, fold->type);
	}
}

/* The table of nearest owners has done its work, and is of the right size. */
static void index_folds(struct folder *folder)
{
	const struct rs_preorder *tree = &folder->tree;
	uint32_t *fold_of = folder->retention->fold_of = folder->nearest;

	folder->nearest = NULL;
	for (uint32_t number = 1; number < tree->count; number++) {
		rs_prefetch(&fold_of[tree->node[rs_min(number + 2 * AHEAD, tree->count - 1)]]);
		fold_of[tree->node[number]] = folder->folds[number];
	}
}

static void consider_holder(struct rs_retention *retention, struct rs_holder holder)
{
	size_t place =
		retention->holder_count < RS_HOLDERS ? retention->holder_count++ : RS_HOLDERS - 1;

	for (; place > 0 && retention->holders[place - 1].retained_bytes < holder.retained_bytes;
	     place--)
		retention->holders[place] = retention->holders[place - 1];
	retention->holders[place] = holder;
}

static void sum_up(struct folder *folder)
{
	struct rs_retention *retention = folder->retention;
	const struct rs_preorder *tree = &folder->tree;

	for (uint32_t number = tree->count - 1; number > 0; number--) {
		uint64_t size = size_of(folder, number);
		struct rs_dominion tally = { folder->tallies[number].bytes += size,
					     folder->tallies[number].blocks + (size > 0) };
		uint32_t fold = folder->folds[number];
		struct rs_dominion *above = &folder->tallies[tree->parent[number]];

		if (number > AHEAD)
			rs_prefetch(&folder->tallies[tree->parent[number - AHEAD]]);
		above->bytes += tally.bytes;
		above->blocks += tally.blocks;
		/* Of a list or tree, only the head. */
		if ((retention->holder_count < RS_HOLDERS ||
		     tally.bytes > retention->holders[RS_HOLDERS - 1].retained_bytes) &&
		    retention->at[fold].type &&
		    (tree->parent[number] == 0 || folder->folds[tree->parent[number]] < fold))
			consider_holder(retention, (struct rs_holder){ tree->node[number],
								       retention->at[fold].owner,
								       tally.bytes, tally.blocks });
	}
	for (size_t i = retention->count; i-- > 0;) {
		struct rs_fold *fold = &retention->at[i];

		fold->retained.blocks += fold->own.blocks + fold->parts;
		fold->retained.bytes += fold->own.bytes;
		if (fold->type) {
			retention->at[fold->parent].retained.blocks += fold->retained.blocks;
			retention->at[fold->parent].retained.bytes += fold->retained.bytes;
		}
	}
}

static void fault_in_tallies(struct folder *folder)
{
	rs_table_fault_in(folder->tallies, 0, folder->tree.count);
}

static void offer_rival(struct folder *folder, uint64_t *most, uint32_t number, uint32_t rival)
{
	struct rs_retention *retention = folder->retention;
	const struct rs_fold *fold = &retention->at[folder->folds[number]];

	if (rival != fold->owner && fold->retained.bytes > most[fold->owner]) {
		most[fold->owner] = fold->retained.bytes;
		retention->rivals[fold->owner] = rival;
	}
}

/* The other owner whose way in leads to the most: one that came there first, or later. */
static bool find_rivals(struct folder *folder)
{
	const struct rs_preorder *tree = &folder->tree;
	uint32_t blocks = (uint32_t)folder->types->heap->blocks.count;
	RS_AUTO_FREE uint64_t *most = calloc(folder->owners->count + 1, sizeof *most);

	if (!most)
		return false;
	for (uint32_t number = 1, first = 0; number < tree->count; number++) {
		if (tree->node[number] >= blocks)
			first = tree->node[number] - blocks;
		else if (tree->parent[number] == 0)
			offer_rival(folder, most, number, first);
	}
	for (size_t i = 0; i < tree->crossings.count; i++)
		offer_rival(folder, most, tree->crossings.at[i].target,
			    tree->crossings.at[i].start);
	return true;
}

static bool prepare(struct folder *folder)
{
	const struct rs_owners *owners = folder->owners;
	struct rs_retention *retention = folder->retention;
	uint32_t blocks = (uint32_t)folder->types->heap->blocks.count;
	size_t most = (size_t)folder->graph->nodes + 1;

	folder->starts = calloc(owners->count + 1, sizeof *folder->starts);
	folder->named = rs_table_allocate(most, sizeof *folder->named);
	folder->facts = rs_table_allocate(most, sizeof *folder->facts);
	folder->folds = rs_table_allocate(most, sizeof *folder->folds);
	folder->tallies = rs_table_allocate(most, sizeof *folder->tallies);
	folder->nearest = rs_table_allocate(folder->graph->nodes, sizeof *folder->nearest);
	retention->rivals = calloc(owners->count + 1, sizeof *retention->rivals);
	if (!folder->starts || !folder->named || !folder->facts || !folder->folds ||
	    !folder->tallies || !folder->nearest || !retention->rivals ||
	    !rs_array_reserve(retention, 2 * owners->count))
		return false;
	for (uint32_t i = 0; i < owners->count; i++) {
		folder->starts[i] = (struct rs_start){ blocks + i, rs_owner_yields(owners, i),
						       owners->at[i].tier >= RS_TIER_LEAKED };
		retention->rivals[i] = i;
		for (uint32_t fold = 2 * i; fold <= 2 * i + 1; fold++)
			retention->at[retention->count++] =
				(struct rs_fold){ .parent = fold, .owner = i, .step = "" };
	}
	return true;
}

static int fold_all(struct folder *folder)
{
	rs_progress_report(folder->progress, "finding owners", 0, 0);
	if (!prepare(folder) || !rs_preorder_prepare(&folder->tree, folder->graph, folder->jobs))
		return rs_fail_memory(folder->err);
	run_both(folder, number_and_dominate, carry_and_name);
	if (folder->tree.abandoned && !folder->types->failed)
		return RS_OK;
	if (!folder->dominated || folder->types->failed)
		return rs_fail_memory(folder->err);
	rs_progress_report(folder->progress, "adding up", 0, 0);
	run_both(folder, fold_blocks, fault_in_tallies);
	name_detours(folder);
	run_both(folder, sum_up, index_folds);
	bool done = !folder->types->failed && find_rivals(folder) &&
		    rs_outermost_sum(folder->retention, &folder->tree, folder->folds,
				     folder->tallies, folder->types->count);

	return done ? RS_OK : rs_fail_memory(folder->err);
}

int rs_retention_find(struct rs_retention *retention, const struct rs_digraph *graph,
		      const struct rs_owners *owners, struct rs_types *types, size_t jobs,
		      struct rs_progress *progress, struct rs_error *err)
{
	struct folder folder = { .retention = retention,
				 .graph = graph,
				 .owners = owners,
				 .types = types,
				 .jobs = jobs,
				 .half_ready = ATOMIC_FLAG_INIT,
				 .budget = 4 * types->heap->blocks.count,
				 .progress = progress,
				 .err = err };
	int status = fold_all(&folder);

	free(folder.starts);
	rs_preorder_free(&folder.tree);
	rs_table_free(&folder.named);
	rs_table_free(&folder.facts);
	rs_table_free(&folder.folds);
	rs_table_free(&folder.nearest);
	rs_table_free(&folder.before);
	rs_table_free(&folder.tallies);
	rs_map_free(&folder.children);
	return status;
}

void rs_retention_free(struct rs_retention *retention)
{
	rs_array_free(retention);
	free(retention->rivals);
	retention->rivals = NULL;
	rs_table_free(&retention->fold_of);
	retention->holder_count = 0;
}

void rs_fold_trail(const struct rs_retention *retention, const struct rs_owners *owners,
		   const struct rs_fold *fold, char trail[RS_TRAIL_SIZE])
{
	const char *steps[DEEPEST_FOLD + 1];
	size_t count = 0;

	for (; fold->type; fold = &retention->at[fold->parent])
		steps[count++] = fold->step;
	steps[count++] = owners->at[fold->owner].name;
	for (size_t length = 0; count > 0 && length < RS_TRAIL_SIZE;)
		length += (size_t)snprintf(trail + length, RS_TRAIL_SIZE - length, "%s",
					   steps[--count]);
}
