/* Carries types along plain pointers: from variables, and from blocks that tell their own. */
#include "base/cache.h"
#include "libheap/graph/backlog.h"
#include "libheap/types/rust.h"

enum {
	BATCH = 256,
	AHEAD = 32,
	ROUNDING = 16, /* of the smallest blocks, by any allocator */
	DEEPEST_MEMBER = 8,
	CHECKED_ELEMENTS = 4
};

enum pointees {
	UNTYPED,
	ONE,
	HEADING, /* a block that has more than that */
	SEVERAL
};

struct pointer {
	struct rs_site *site;
	uint64_t word;
	const struct rs_tile *tile; /* that it points into */
	uint32_t rank;              /* of the block there */
};

/* The time goes into cache misses, so each step is taken for a batch, and prefetches for the next.
 */
struct carrier {
	struct rs_walk walk;
	struct rs_backlog backlog;               /* open only for the pass over all the heap */
	struct rs_site *tagged[RS_BACKLOG_TAGS]; /* from 1 */
	uint32_t last_tag;
	struct pointer pointers[BATCH];
	size_t pointer_count;
	uint64_t visits_to_digest; /* counts down; 0 for never */
};

static bool points_to_its_like(struct rs_types *types, const struct rs_layout_of_type *layout)
{
	for (size_t i = 0; i < layout->count; i++) {
		struct rs_layout_of_type *inner = layout->at[i].layout;
		const struct rs_layout_of_type *pointee =
			inner->form == RS_FORM_POINTER ? rs_layout_pointee(types, inner) : NULL;

		if (pointee && pointee->fingerprint == layout->fingerprint)
			return true;
	}
	return false;
}

/* In an array that has no length, or a length of one. */
static bool ends_open(const struct rs_layout_of_type *layout)
{
	for (int depth = 0; depth < DEEPEST_MEMBER && layout->count > 0; depth++)
		layout = layout->at[layout->count - 1].layout;
	return layout->form == RS_FORM_ARRAY && layout->length <= 1;
}

static void study(struct rs_types *types, struct rs_site *site)
{
	const struct rs_layout_of_type *pointee = rs_layout_pointee(types, site->layout);
	bool typed = pointee && pointee->size > 0;

	site->planned = true;
	site->trust = !typed          ? RS_TRUST_UNTYPED
		      : site->guessed ? RS_TRUST_GUESS
				      : RS_TRUST_POINTER(pointee->size);
	site->dynamic = types->cxx && (!typed || pointee->polymorphic);
	site->rounding = typed && ends_open(pointee) ? 0 : ROUNDING;
	site->to_node = typed && (site->rounding == 0 || points_to_its_like(types, pointee));
}

static const struct rs_lead *lead_of(struct rs_types *types, struct rs_site *site,
				     enum pointees pointees)
{
	static const char *const suffixes[] = {
		[ONE] = "", [HEADING] = " with a tail", [SEVERAL] = "[]"
	};
	struct rs_lead *lead = &site->leads[pointees];
	struct rs_layout_of_type *layout = site->layout->element;

	if (lead->link)
		return lead;
	if (pointees == UNTYPED) {
		*lead = rs_walk_lead(types, site, rs_types_intern(types, RS_BY_LOOK, "block"), NULL,
				     RS_TRUST_UNTYPED);
		return lead;
	}
	/* A block that is larger than a struct may also just begin with it, as with a header. */
	bool doubted = pointees == SEVERAL && !site->guessed &&
		       (layout->form == RS_FORM_STRUCT || layout->form == RS_FORM_UNION);
	struct rs_type type = { .name = rs_types_text(types, "%s%s%s", layout->name,
						      suffixes[pointees], doubted ? "?" : ""),
				.evidence = site->guessed ? RS_BY_STRUCTURE : RS_BY_DWARF,
				.layout = layout,
				.array = pointees == SEVERAL,
				.role = layout->role == RS_ROLE_STORAGE ? RS_ROLE_NONE
									: layout->role,
				.element = layout->entry_name };

	*lead = rs_walk_lead(types, site, rs_types_add(types, type), layout, site->trust);
	return lead;
}

static inline void visit(struct rs_walk *walk, const struct rs_lead *lead, struct rs_range block,
			 uint32_t rank, uint64_t count)
{
	if (rs_walk_claim(walk, block.start, rank, lead->link) && lead->inside)
		walk->types->failed |= !rs_array_push(
			&walk->queue, (struct rs_region){ lead->inside, block.start, count });
}

/* As visit(), for one value. What follows it is slack if it is less than `rounding`. */
static inline void visit_one(struct rs_walk *walk, const struct rs_lead *lead,
			     struct rs_range block, uint32_t rank, uint64_t rounding)
{
	size_t queued = walk->queue.count;

	visit(walk, lead, block, rank, 1);
	if (walk->queue.count > queued) {
		block.start += lead->inside->layout->size;
		if (rs_range_size(block) < rounding)
			rs_walk_unused(walk, lead->inside, block);
	}
}

/* False if the block begins with no vtable. */
static bool follow_to_class(struct rs_walk *walk, const struct rs_site *site, uint64_t start,
			    uint32_t rank)
{
	struct rs_types *types = walk->types;
	const struct rs_type *type = rs_cxx_class(types, rs_walk_address(walk, start));

	if (!type)
		return false;
	struct rs_range block = rs_blocks_range(&types->heap->blocks, start);
	struct rs_layout_of_type *layout = type->layout;

	if (!layout && site && site->trust > RS_TRUST_GUESS)
		layout = site->layout->element;
	if (layout && layout->size > rs_range_size(block))
		layout = NULL;
	struct rs_lead lead = rs_walk_lead(types, site, type, layout,
					   RS_TRUST_POINTER(layout ? layout->size : RS_WORD));

	visit_one(walk, &lead, block, rank, 2 * ROUNDING);
	return true;
}

/* False if there is no `type`. */
static bool follow_to_guess(struct rs_walk *walk, const struct rs_site *site,
			    const struct rs_type *type, struct rs_range block, uint32_t rank)
{
	if (type) {
		struct rs_lead lead =
			rs_walk_lead(walk->types, site, type, type->layout, RS_TRUST_GUESS);

		visit(walk, &lead, block, rank, 1);
	}
	return type != NULL;
}

static bool follow_to_like(struct rs_walk *walk, const struct rs_site *site, struct rs_range block,
			   uint32_t rank)
{
	struct rs_look look;

	if (!walk->ids || block.start == block.end)
		return false;
	rs_block_look(walk->types->heap, block.start, rs_range_size(block), &look);
	return follow_to_guess(walk, site,
			       rs_likeness_guess(walk->types, rs_range_size(block), look.shape),
			       block, rank);
}

/* Whether the pointers of the first elements look like pointers. */
static bool looks_like_array(const struct rs_heap *heap, const struct rs_layout_of_type *layout,
			     uint64_t start, uint64_t count)
{
	for (uint64_t index = 1; index < rs_min(count - 1, CHECKED_ELEMENTS); index++)
		for (size_t i = 0; i < layout->count; i++) {
			uint64_t word = rs_heap_word(heap, start + index * layout->size +
								   layout->at[i].offset);

			if (layout->at[i].layout->form == RS_FORM_POINTER && word != 0 &&
			    rs_kind_of_word(heap, word) == '.' &&
			    !rs_mirror_has(heap->mirror, word))
				return false;
		}
	return true;
}

/* A struct that never fills a block, but for one sentinel, is a part of something else, such as a
 * list's hook. One that does is the block's type even where it has a tail. */
static bool is_whole(struct rs_layout_of_type *layout, struct rs_range block)
{
	if (layout->stands_alone || !rs_size_fits(layout->size, rs_range_size(block)))
		return layout->stands_alone;
	layout->stands_alone = layout->filled_block != 0 && layout->filled_block != block.start;
	layout->filled_block = block.start;
	return true;
}

static void follow(struct rs_walk *walk, const struct pointer *pointer)
{
	struct rs_types *types = walk->types;
	const struct rs_blocks *blocks = &types->heap->blocks;
	struct rs_site *site = pointer->site;
	const struct rs_layout_of_type *layout = site->layout->element;
	uint64_t word = pointer->word;
	bool interior = !rs_tile_has_start(pointer->tile, word);
	uint64_t start = interior ? rs_blocks_find(blocks, word) : word;

	/* A pointer to a second base class has a vtable of its own. */
	if (site->dynamic &&
	    (!interior || rs_kind_of_word(types->heap, rs_walk_address(walk, word)) == 'm') &&
	    follow_to_class(walk, site, start, pointer->rank))
		return;
	/* One into a block's middle tells no type, and gives a step only where there is no better.
	 */
	if (interior && types->states[pointer->rank] == RS_STATE_REACHABLE)
		return;
	uint64_t size = interior ? 0 : rs_tile_small_size(pointer->tile, start);

	if (size == 0 && !interior)
		size = rs_blocks_size(blocks, start);
	struct rs_range block = { start, start + size };

	if (site->trust == RS_TRUST_UNTYPED && follow_to_like(walk, site, block, pointer->rank))
		return;
	if (!layout || layout->size == 0 || layout->size > size)
		visit(walk, lead_of(types, site, UNTYPED), block, pointer->rank, 0);
	else if (layout->size > 1 &&
		 (site->to_node || size < 2 * layout->size || size <= layout->size + ROUNDING))
		visit_one(walk,
			  lead_of(types, site,
				  site->rounding == 0 || is_whole(site->layout->element, block)
					  ? ONE
					  : HEADING),
			  block, pointer->rank, site->rounding);
	else
		visit(walk, lead_of(types, site, SEVERAL), block, pointer->rank,
		      looks_like_array(types->heap, layout, start, size / layout->size)
			      ? size / layout->size
			      : 1);
}

static inline bool may_improve(const struct rs_walk *walk, const struct pointer *pointer)
{
	uint32_t id = walk->ids ? walk->ids[pointer->rank] : 0;

	if (id == 0)
		return true;
	const struct rs_link *link = rs_link_by_id(walk->types, id);

	return link->trust < pointer->site->trust || !link->held;
}

static void follow_batch(struct carrier *carrier)
{
	struct rs_walk *walk = &carrier->walk;
	struct pointer *pointers = carrier->pointers;
	size_t inside = 0;

	for (size_t i = 0; i < carrier->pointer_count; i++) {
		struct pointer pointer = pointers[i];

		if (i + AHEAD < carrier->pointer_count)
			rs_tile_prefetch(pointers[i + AHEAD].tile, pointers[i + AHEAD].word);
		pointer.rank = rs_tile_rank_at(pointer.tile, pointer.word);
		rs_prefetch(
			(const void *)((uintptr_t)walk->ids + pointer.rank * sizeof *walk->ids));
		pointers[inside] = pointer;
		inside += pointer.rank != RS_NO_RANK;
	}
	for (size_t i = 0; i < inside; i++)
		if (may_improve(walk, &pointers[i]))
			follow(walk, &pointers[i]);
	carrier->pointer_count = 0;
	if (carrier->visits_to_digest > 0 && carrier->visits_to_digest <= inside)
		rs_digest_make(&walk->types->digest, walk->types->heap, walk->types->jobs);
	carrier->visits_to_digest -= rs_min(inside, carrier->visits_to_digest);
}

static inline void add_to_batch(struct carrier *carrier, struct rs_site *site,
				struct rs_pointer pointer)
{
	if (carrier->pointer_count < AHEAD)
		rs_tile_prefetch(pointer.tile, pointer.word);
	carrier->pointers[carrier->pointer_count++] =
		(struct pointer){ site, pointer.word, pointer.tile, 0 };
	if (carrier->pointer_count == BATCH)
		follow_batch(carrier);
}

static void put_off_words(struct rs_walk *walk)
{
	struct carrier *carrier = (struct carrier *)walk;
	const struct rs_blocks *blocks = &walk->types->heap->blocks;

	for (size_t i = 0; i < walk->word_count; i++) {
		struct rs_site *site = walk->words[i].site;
		uint64_t word = walk->words[i].word;
		const struct rs_tile *tile = rs_blocks_tile(blocks, word);

		if (!tile || !tile->cells)
			continue;
		if (!site->planned)
			study(walk->types, site);
		/* A variable's own pointers do not wait, or a longer path could name their blocks.
		 */
		if (site->tag == 0 && site->holder && carrier->backlog.blocks &&
		    carrier->last_tag < RS_BACKLOG_TAGS - 1)
			carrier->tagged[site->tag = ++carrier->last_tag] = site;
		struct rs_pointer pointer = { word, tile, site->tag };

		if (pointer.tag == 0 || !rs_backlog_put(&carrier->backlog, pointer))
			add_to_batch(carrier, site, pointer);
	}
	walk->word_count = 0;
}

static void walk_batch(struct rs_walk *walk)
{
	const struct rs_mirror *mirror = walk->types->heap->mirror;
	struct rs_region regions[BATCH];
	size_t count = rs_min(walk->queue.count, BATCH);
	size_t ahead = rs_min(count, AHEAD);

	for (size_t i = 0; i < count + ahead; i++) {
		if (i < count) {
			regions[i] = walk->queue.at[--walk->queue.count];
			uintptr_t bytes = (uintptr_t)rs_mirror_at(mirror, regions[i].address);

			rs_prefetch((const void *)bytes);
			rs_prefetch((const void *)(bytes + rs_min(regions[i].site->layout->size - 1,
								  RS_CACHE_LINE)));
		}
		if (i >= ahead)
			rs_walk_region(walk, regions[i - ahead]);
	}
}

static void follow_backlog(struct carrier *carrier)
{
	struct rs_pointer pointers[BATCH];
	size_t count = rs_backlog_take(&carrier->backlog, pointers, BATCH);

	for (size_t i = 0; i < count; i++)
		add_to_batch(carrier, carrier->tagged[pointers[i].tag], pointers[i]);
}

static void drain(struct carrier *carrier)
{
	struct rs_walk *walk = &carrier->walk;

	put_off_words(walk);
	while (carrier->pointer_count + walk->queue.count + carrier->backlog.count > 0) {
		while (walk->queue.count < BATCH && carrier->backlog.count > 0)
			follow_backlog(carrier);
		follow_batch(carrier);
		walk_batch(walk);
		put_off_words(walk);
	}
}

/* A global's name for a block is better than that of a local, which may be passing by. */
static void carry_from_variables(struct carrier *carrier)
{
	struct rs_types *types = carrier->walk.types;

	rs_variables_find(types);
	for (int local = 0; local <= (carrier->walk.ids != NULL); local++) {
		for (size_t i = 0; !types->failed && i < types->variables.count; i++)
			if (local == !rs_modules_find(types->heap->subject->modules,
						      types->variables.at[i].range.start))
				rs_walk_variable(&carrier->walk, &types->variables.at[i]);
		drain(carrier);
	}
}

static void seed_by_vtable(struct rs_walk *walk, uint64_t start, uint32_t rank)
{
	if (walk->ids[rank] == 0 ||
	    rs_link_by_id(walk->types, walk->ids[rank])->trust < RS_TRUST_POINTER(RS_WORD))
		follow_to_class(walk, NULL, start, rank);
}

static void seed_by_likeness(struct rs_walk *walk, uint64_t start, uint32_t rank)
{
	if (walk->ids[rank] == 0 && walk->types->states[rank] != RS_STATE_INDIRECT)
		follow_to_like(walk, NULL, rs_blocks_range(&walk->types->heap->blocks, start),
			       rank);
}

/* The head of a lost cycle may be any of its blocks, so indirect ones are tried too. */
static void seed_by_counts(struct rs_walk *walk, uint64_t start, uint32_t rank)
{
	struct rs_range block = rs_blocks_range(&walk->types->heap->blocks, start);

	if (walk->ids[rank] == 0 && walk->types->states[rank] != RS_STATE_POSSIBLE)
		follow_to_guess(walk, NULL, rs_rust_guess_counted(walk, block), block, rank);
}

static void carry_from_blocks(struct carrier *carrier,
			      void (*seed)(struct rs_walk *walk, uint64_t start, uint32_t rank))
{
	struct rs_walk *walk = &carrier->walk;
	const struct rs_blocks *blocks = &walk->types->heap->blocks;
	struct rs_block_walk all = { .blocks = blocks };

	for (uint32_t rank = 0; rank < blocks->count; rank++) {
		if (!walk->lost_only)
			seed(walk, rs_block_walk_next(&all), rank);
		else if (walk->types->states[rank] != RS_STATE_REACHABLE)
			seed(walk, rs_blocks_select(blocks, rank), rank);
		if (walk->queue.count >= BATCH)
			drain(carrier);
	}
	drain(carrier);
}

static int by_address(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a;
	uint64_t second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

/* Nothing is certain of a block that was taken for two things. */
static void finish(struct carrier *carrier)
{
	struct rs_walk *walk = &carrier->walk;
	struct rs_weak_slots *stale = &walk->types->stale;
	size_t kept = 0;

	rs_array_sort(stale, by_address);
	rs_array_sort(&walk->retyped, by_address);
	for (size_t i = 0, next = 0; i < stale->count; i++) {
		uint64_t slot = stale->at[i].slot;

		while (next < walk->retyped.count && walk->retyped.at[next].end <= slot)
			next++;
		if ((next == walk->retyped.count || slot < walk->retyped.at[next].start) &&
		    (kept == 0 || stale->at[kept - 1].slot != slot))
			stale->at[kept++] = stale->at[i];
	}
	stale->count = kept;
	rs_backlog_close(&carrier->backlog);
	rs_array_free(&walk->queue);
	rs_array_free(&walk->retyped);
}

void rs_carry_samples(struct rs_types *types)
{
	struct carrier carrier = { .walk = { .types = types, .follow = put_off_words } };

	carry_from_variables(&carrier);
	finish(&carrier);
}

void rs_carry_to_rest(struct rs_types *types)
{
	struct carrier carrier = { .walk = { .types = types,
					     .ids = types->of_rest,
					     .lost_only = true,
					     .follow = put_off_words } };

	if (types->cxx)
		carry_from_blocks(&carrier, seed_by_vtable);
	if (types->rust)
		carry_from_blocks(&carrier, seed_by_counts);
	if (rs_map_count(&types->likenesses) > 0)
		carry_from_blocks(&carrier, seed_by_likeness);
	finish(&carrier);
}

void rs_carry_to_reachable(struct rs_types *types)
{
	struct carrier carrier = {
		.walk = { .types = types, .ids = types->of_reachable, .follow = put_off_words },
		.visits_to_digest = rs_digest_worth(types->heap),
	};

	if (rs_backlog_open(&carrier.backlog, &types->heap->blocks, 1)) {
		carry_from_variables(&carrier);
		if (types->cxx)
			carry_from_blocks(&carrier, seed_by_vtable);
	} else {
		types->failed = true;
	}
	finish(&carrier);
}
