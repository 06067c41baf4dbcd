/* With parent pointers or double links a cursor reaches all that the owner does, so reach alone
 * cannot tell them apart. Each pointer gets a stance from the blocks around its target, and passes
 * if pointers of a firmer stance lead there too. Two indexes are both heads, and so still share. */
#include "libheap/graph/passers.h"

#include <ctype.h>
#include <strings.h>

#include "base/cache.h"
#include "base/map.h"
#include "base/table.h"
#include "libheap/graph/edges.h"

enum {
	MOST_POINTERS = 256, /* a variable with more is an index itself */
	REFERRERS = 8,
	LINK_WORDS = 64, /* how far into a block links are sought */
	CHAIN = 3,
	MOST_NEIGHBOURS = 4, /* more are not its neighbours, but its users */
	SMALL_INDEX = 8,
	LARGE_INDEX = 64,
	AHEAD = 8
};

enum stance {
	HEAD,
	INNER,  /* at one of many: within a list or tree, or in an array */
	CURSOR, /* by its name, or at a place within a block */
	STANCES
};

/* A block that a variable or a stack points to, or a referrer of one. */
struct target {
	uint32_t referrers[REFERRERS];
	uint32_t referrer_count;
	bool studied;
	bool is_node;
	bool is_inner;
	bool awaited;
	const struct rs_owned *first; /* the pointer of the foremost owner */
	enum stance stance;           /* of that pointer */
};

struct pointer {
	struct rs_owned *owned;
	struct target *target;
	uint32_t rank;
	enum stance stance;
};

struct finder {
	const struct rs_owners *owners;
	const struct rs_digraph *graph;
	const struct rs_heap *heap;
	struct rs_map targets; /* by rank */
	struct {
		RS_ARRAY_OF(struct pointer);
	} pointers;
	uint64_t *sought; /* by rank */
	uint64_t *reached;
	size_t awaited;
	uint32_t *queue;
	size_t head;
	size_t tail;
};

static uint64_t size_of(const struct finder *finder, uint64_t block)
{
	return rs_blocks_size(&finder->heap->blocks, block);
}

static uint64_t end_of_links(const struct finder *finder, uint64_t block)
{
	return rs_min(size_of(finder, block), LINK_WORDS * RS_WORD);
}

/* The other block that the word at `offset` leads to, or 0. */
static uint64_t link_at(const struct finder *finder, uint64_t block, uint64_t offset)
{
	uint64_t to =
		rs_blocks_find(&finder->heap->blocks, rs_heap_word(finder->heap, block + offset));
	bool counts = to != 0 && to != block && offset < size_of(finder, block);

	return counts && !rs_is_muted(finder->heap, block + offset) ? to : 0;
}

/* The offset of its first link to `to`, or UINT64_MAX. */
static uint64_t find_link(const struct finder *finder, uint64_t block, uint64_t to)
{
	for (uint64_t offset = 0, end = end_of_links(finder, block); offset < end;
	     offset += RS_WORD)
		if (link_at(finder, block, offset) == to)
			return offset;
	return UINT64_MAX;
}

/* Whether one has a link where the other has a number. The last word may be slack. */
static bool clash(const struct finder *finder, uint64_t a, uint64_t b)
{
	const struct rs_heap *heap = finder->heap;
	uint64_t end = rs_min(rs_min(size_of(finder, a), size_of(finder, b)), 8 * RS_WORD);

	for (uint64_t at = 0; at + RS_WORD < end; at += RS_WORD) {
		uint64_t low = rs_min(rs_heap_word(heap, a + at), rs_heap_word(heap, b + at));
		uint64_t high = rs_max(rs_heap_word(heap, a + at), rs_heap_word(heap, b + at));

		if (low != 0 && !rs_mirror_has(heap->mirror, low) &&
		    rs_blocks_find(&heap->blocks, high))
			return true;
	}
	return false;
}

/* `a` links to `b` at `offset`. Nodes with tails differ in size, but go on in the same way, or link
 * back from the next word. */
static bool are_alike(const struct finder *finder, uint64_t a, uint64_t b, uint64_t offset)
{
	bool same_links = rs_min(size_of(finder, a), size_of(finder, b)) > 4 * RS_WORD;

	for (uint64_t at = 0; same_links && at < 4 * RS_WORD; at += RS_WORD)
		same_links = !link_at(finder, a, at) == !link_at(finder, b, at);
	return link_at(finder, b, offset ^ RS_WORD) == a ||
	       ((same_links || size_of(finder, a) == size_of(finder, b)) && !clash(finder, a, b));
}

static bool begins_chain(const struct finder *finder, uint64_t block, uint64_t offset)
{
	uint64_t before = 0;

	for (int length = 0; length < CHAIN; length++) {
		uint64_t next = link_at(finder, block, offset);

		if (next == 0 || next == before || !are_alike(finder, block, next, offset))
			return false;
		before = block;
		block = next;
	}
	return true;
}

/* Of a list or tree. */
static bool is_node(const struct finder *finder, uint64_t block)
{
	for (uint64_t offset = 0, end = end_of_links(finder, block); offset < end;
	     offset += RS_WORD)
		if (begins_chain(finder, block, offset))
			return true;
	return false;
}

static bool is_fork(const struct finder *finder, uint64_t node)
{
	int links = 0;

	for (uint64_t offset = 0, end = end_of_links(finder, node); offset < end;
	     offset += RS_WORD) {
		uint64_t next = link_at(finder, node, offset);

		links += next != 0 && are_alike(finder, node, next, offset);
	}
	return links > 2;
}

/* Whether the block of that rank points to many such as `block`. */
static bool is_index(const struct finder *finder, uint32_t rank, uint64_t block)
{
	const uint32_t *edges = &finder->graph->edges[finder->graph->first[rank]];
	uint32_t degree = finder->graph->first[rank + 1] - finder->graph->first[rank];
	uint32_t alike = 0;

	for (size_t i = 0; degree >= SMALL_INDEX && i < SMALL_INDEX; i++)
		alike += size_of(finder, rs_blocks_select(&finder->heap->blocks, edges[i])) ==
			 size_of(finder, block);
	return degree >= LARGE_INDEX || alike > SMALL_INDEX / 2;
}

static struct target *target_of(const struct finder *finder, uint32_t rank)
{
	return rs_map_find(&finder->targets, &rank, sizeof rank);
}

/* Whether it is in an array, or is the value of a node. What all nodes point to is their container.
 */
static bool is_element(const struct finder *finder, const struct target *target, uint64_t block)
{
	for (uint32_t i = 0; target && i < target->referrer_count; i++)
		if (is_index(finder, target->referrers[i], block) ||
		    (target->referrer_count <= 2 &&
		     is_node(finder,
			     rs_blocks_select(&finder->heap->blocks, target->referrers[i]))))
			return true;
	return false;
}

/* Whether a pointer to this node is not what holds its list or tree. */
static bool is_inner_node(const struct finder *finder, const struct target *target, uint64_t node)
{
	int ends = 0; /* nodes whose way ends in this one */
	int through = 0;
	int holders = 0;
	bool used = false;
	bool below_fork = false;
	bool indexed = false;

	for (uint32_t i = 0; i < target->referrer_count; i++) {
		uint32_t rank = target->referrers[i];
		uint64_t from = rs_blocks_select(&finder->heap->blocks, rank);
		uint64_t offset = find_link(finder, from, node);

		if (is_index(finder, rank, node)) {
			indexed = true;
		} else if (offset == UINT64_MAX || !are_alike(finder, from, node, offset)) {
			holders++;
			used |= is_node(finder, from) ||
				is_element(finder, target_of(finder, rank), from);
		} else if (link_at(finder, node, offset) != 0) {
			through += !clash(finder, from, link_at(finder, node, offset));
		} else {
			ends++;
			below_fork |= is_fork(finder, from);
		}
	}
	/* A header holds the structure, but one of many blocks only refers to it. */
	if (holders > 0 && holders <= 2 && !used)
		return true;
	/* With links both ways, two end in a root, and one in a leaf or at either end of a list. */
	return ends == 0 ? through > 0 && through <= MOST_NEIGHBOURS
			 : ends == 1 && below_fork && !indexed;
}

static void study(const struct finder *finder, struct target *target, uint64_t block)
{
	target->studied = true;
	target->is_inner = target->is_node ? is_inner_node(finder, target, block)
					   : is_element(finder, target, block);
}

/* Whether a word of the name, in snake or camel case, begins with one of `words`. */
static bool says(const char *name, const char *const *words)
{
	for (; *words; words++)
		for (const char *at = name; (at = strcasestr(at, *words)); at++)
			if (at == name || !isalpha((uint8_t)at[-1]) ||
			    (isupper((uint8_t)*at) && islower((uint8_t)at[-1])))
				return true;
	return false;
}

/* As the ends of std::list and of intrusive lists do. */
static bool links_back(const struct finder *finder, const struct rs_owned *owned)
{
	uint64_t end = owned->start + size_of(finder, owned->start);

	for (uint64_t at = rs_align_down(owned->value, RS_WORD);
	     owned->slot != 0 && at >= owned->start && at < rs_min(end, owned->value + 4 * RS_WORD);
	     at += RS_WORD)
		if (owned->slot - rs_heap_word(finder->heap, at) <= RS_WORD)
			return true;
	return false;
}

/* A wrapper of malloc, such as SQLite's, may keep the size in front of what it hands out. */
static bool is_past_header(const struct finder *finder, const struct rs_owned *owned)
{
	uint64_t header = owned->value - owned->start;

	return (header == RS_WORD || header == 2 * RS_WORD) &&
	       rs_size_fits(rs_heap_word(finder->heap, owned->start),
			    size_of(finder, owned->start));
}

/* An object that is carved from a pool often begins by saying from which. */
static bool knows_its_pool(const struct finder *finder, const struct rs_owned *owned)
{
	uint64_t size = size_of(finder, owned->start);

	for (uint64_t at = owned->value;
	     size >= RS_PAGE && at < rs_min(owned->start + size, owned->value + 4 * RS_WORD);
	     at += RS_WORD)
		if (rs_heap_word(finder->heap, at) == owned->start)
			return true;
	return false;
}

static enum stance stance_of(const struct finder *finder, const struct pointer *pointer)
{
	static const char *const heads[] = { "head", "first", "root", NULL };
	static const char *const cursors[] = { "last",   "cur",      "prev",   "iter",
					       "tail",   "recent",   "latest", "newest",
					       "active", "selected", NULL };
	const struct rs_owned *owned = pointer->owned;
	const struct rs_owner *owner = &finder->owners->at[owned->owner];
	struct target *target = pointer->target;
	bool named =
		owner->tier <= RS_TIER_LOCAL && (owner->source != RS_SOURCE_TLS || owner->module);
	const char *dot = owner->what ? strrchr(owner->name, '.') : NULL;
	const char *name = dot ? dot + 1 : owner->name;

	if (owner->what && (owner->claim == RS_CLAIM_FIRM || owner->claim == RS_CLAIM_SOLE))
		return HEAD;
	if (!target->studied)
		study(finder, target, owned->start);
	if (links_back(finder, owned) || (named && says(name, heads)))
		return HEAD;
	if (named && owner->count <= 4 && says(name, cursors))
		return CURSOR;
	if (rs_names_block(finder->heap, owned->value, owned->start))
		return target->is_inner ? INNER : HEAD;
	if (owner->tier == RS_TIER_LIBC)
		return CURSOR;
	if (owner->module && knows_its_pool(finder, owned))
		return HEAD;
	/* Only intrusive links lead to the same place in each node. */
	if (!is_past_header(finder, owned) &&
	    !(target->is_node && owned->value % RS_WORD == 0 &&
	      rs_blocks_find(&finder->heap->blocks, rs_heap_word(finder->heap, owned->value))))
		return INNER;
	return target->is_inner ? INNER : HEAD;
}

/* NULL if memory ran out. */
static struct target *seek(struct finder *finder, uint32_t rank, const struct rs_owned *first)
{
	struct target *known = target_of(finder, rank);

	if (known)
		return known;
	struct target fresh = { .first = first, .is_node = first && is_node(finder, first->start) };

	rs_bit_flip(finder->sought, rank);
	return rs_map_add(&finder->targets, &rank, sizeof rank, &fresh, sizeof fresh);
}

static bool add_pointer(struct finder *finder, struct rs_owned *owned)
{
	uint32_t rank = rs_blocks_rank(&finder->heap->blocks, owned->start);
	struct target *target = seek(finder, rank, owned);

	return target &&
	       rs_array_push(&finder->pointers, (struct pointer){ owned, target, rank, HEAD });
}

/* The referrers of nodes, which may be headers. */
static bool seek_holders(struct finder *finder)
{
	for (size_t i = 0; i < finder->pointers.count; i++) {
		const struct target *target = finder->pointers.at[i].target;

		for (uint32_t k = 0; target->is_node && k < target->referrer_count; k++) {
			uint32_t rank = target->referrers[k];

			if (!is_node(finder, rs_blocks_select(&finder->heap->blocks, rank)) &&
			    !seek(finder, rank, NULL))
				return false;
		}
	}
	return true;
}

static bool node_precedes(const void *item, uint64_t edge)
{
	return *(const uint32_t *)item <= edge;
}

static void find_referrers(struct finder *finder, const uint8_t *states)
{
	const struct rs_digraph *graph = finder->graph;
	size_t blocks = finder->heap->blocks.count;

	for (uint32_t i = 0, end = graph->first[blocks]; i < end; i++) {
		uint32_t rank = graph->edges[i];

		if (!rs_bit(finder->sought, rank))
			continue;
		struct target *target = target_of(finder, rank);
		uint32_t from = (uint32_t)rs_bisect(graph->first, blocks, sizeof *graph->first,
						    node_precedes, i) -
				1;

		if (!target || from == rank || states[from] > RS_STATE_POSSIBLE)
			continue;
		target->referrers[target->referrer_count++] = from;
		if (target->referrer_count == REFERRERS)
			rs_bit_flip(finder->sought, rank);
	}
	memset(finder->sought, 0, (blocks / 64 + 1) * sizeof *finder->sought);
}

/* A copy in a frame is no firmer than the variable that it was taken from, unless that is a cursor
 * and the copy a list's head. A second local for one block is a copy too. */
static void take_stance(struct finder *finder, struct pointer *pointer)
{
	struct target *target = pointer->target;
	const struct rs_owner *first = &finder->owners->at[target->first->owner];
	const struct rs_owner *owner = &finder->owners->at[pointer->owned->owner];

	pointer->stance = stance_of(finder, pointer);
	if (target->first == pointer->owned)
		target->stance = pointer->stance;
	else if (owner->tier == RS_TIER_LOCAL && owner != first && owner->tid == first->tid &&
		 first->tier == RS_TIER_LOCAL && pointer->stance >= target->stance)
		pointer->owned->weakness = RS_WEAK_PASSING;
	else if (owner->tier > first->tier && first->tier != RS_TIER_LIBC &&
		 !(target->is_node && target->stance == CURSOR))
		pointer->stance = (enum stance)rs_max(pointer->stance, target->stance);
	/* The rest of a stack yields as it is. */
	if (pointer->stance != HEAD && owner->tier < RS_TIER_THREAD && !target->awaited &&
	    pointer->owned->weakness == RS_STRONG && target->referrer_count > 0) {
		target->awaited = true;
		rs_bit_flip(finder->sought, pointer->rank);
		finder->awaited++;
	}
}

static inline void reach(struct finder *finder, uint32_t rank)
{
	if (rs_bit(finder->reached, rank))
		return;
	rs_bit_flip(finder->reached, rank);
	finder->queue[finder->tail++] = rank;
	finder->awaited -= rs_bit(finder->sought, rank);
}

static void spread(struct finder *finder)
{
	const struct rs_digraph *graph = finder->graph;

	for (; finder->head < finder->tail && finder->awaited > 0; finder->head++) {
		const uint32_t *node = &finder->queue[finder->head];

		if (finder->head + (size_t)2 * AHEAD < finder->tail) {
			rs_prefetch(&graph->first[node[(size_t)2 * AHEAD]]);
			rs_prefetch(&graph->edges[graph->first[node[AHEAD]]]);
		}
		for (uint32_t i = graph->first[*node]; i < graph->first[*node + 1]; i++)
			reach(finder, graph->edges[i]);
	}
}

static void judge(struct finder *finder, enum stance stance)
{
	if (finder->pointers.count == 0)
		return;
	const struct pointer *end = rs_array_end(&finder->pointers);

	spread(finder);
	for (const struct pointer *at = finder->pointers.at; at < end; at++)
		if (stance != HEAD && at->stance == stance && rs_bit(finder->reached, at->rank) &&
		    finder->owners->at[at->owned->owner].tier < RS_TIER_THREAD)
			at->owned->weakness = RS_WEAK_PASSING;
	for (const struct pointer *at = finder->pointers.at; at < end; at++)
		if (at->stance == stance && at->owned->weakness == RS_STRONG)
			reach(finder, at->rank);
}

static bool is_judged(const struct rs_owner *owner)
{
	return owner->tier <= RS_TIER_THREAD && owner->count <= MOST_POINTERS;
}

static bool find(struct finder *finder, struct rs_owned *owned, const uint8_t *states)
{
	const struct rs_owners *owners = finder->owners;

	for (size_t i = 0; i < owners->owned.count; i++)
		if (owned[i].weakness == RS_STRONG && is_judged(&owners->at[owned[i].owner]) &&
		    !add_pointer(finder, &owned[i]))
			return false;
	find_referrers(finder, states);
	size_t known = rs_map_count(&finder->targets);

	if (!seek_holders(finder))
		return false;
	if (rs_map_count(&finder->targets) > known)
		find_referrers(finder, states);
	for (size_t i = 0; i < finder->pointers.count; i++)
		take_stance(finder, &finder->pointers.at[i]);
	judge(finder, HEAD);
	for (size_t i = 0; i < owners->owned.count; i++) {
		const struct rs_owner *owner = &owners->at[owned[i].owner];

		if (owned[i].weakness == RS_STRONG && owner->tier <= RS_TIER_LOCAL &&
		    !is_judged(owner))
			reach(finder, rs_blocks_rank(&finder->heap->blocks, owned[i].start));
	}
	judge(finder, INNER);
	judge(finder, CURSOR);
	return true;
}

static bool anchor(struct rs_digraph *graph, uint32_t rank)
{
	if (!graph->anchored &&
	    !(graph->anchored = rs_table_allocate(graph->nodes / 64 + 1, sizeof(uint64_t))))
		return false;
	if (!rs_bit(graph->anchored, rank))
		rs_bit_flip(graph->anchored, rank);
	return true;
}

/* Other blocks only refer to what a global holds by its head, as clients do to their database. */
static bool anchor_heads(const struct finder *finder, struct rs_digraph *graph)
{
	rs_table_free(&graph->anchored);
	for (size_t i = 0; i < finder->pointers.count; i++) {
		const struct pointer *pointer = &finder->pointers.at[i];
		const struct rs_owner *owner = &finder->owners->at[pointer->owned->owner];

		if (pointer->stance != HEAD || pointer->target->referrer_count == 0 ||
		    owner->tier > RS_TIER_LOCAL || owner->source != RS_SOURCE_GLOBAL)
			continue;
		if (!anchor(graph, pointer->rank))
			return false;
	}
	for (size_t i = 0; i < finder->owners->owned.count; i++) {
		const struct rs_owned *owned = &finder->owners->owned.at[i];

		if (finder->owners->at[owned->owner].claim == RS_CLAIM_SOLE &&
		    owned->weakness == RS_STRONG &&
		    !anchor(graph, rs_blocks_rank(&finder->heap->blocks, owned->start)))
			return false;
	}
	return true;
}

bool rs_passers_find(struct rs_owners *owners, struct rs_digraph *graph, const struct rs_heap *heap,
		     const struct rs_verdicts *verdicts)
{
	size_t blocks = heap->blocks.count;
	RS_AUTO_FREE uint64_t *sought = calloc(blocks / 64 + 1, sizeof *sought);
	RS_AUTO_FREE uint64_t *reached = calloc(blocks / 64 + 1, sizeof *reached);
	RS_AUTO_TABLE uint32_t *queue = rs_table_allocate(blocks + 1, sizeof *queue);
	struct finder finder = { .owners = owners,
				 .graph = graph,
				 .heap = heap,
				 .sought = sought,
				 .reached = reached,
				 .queue = queue };
	bool found = sought && reached && queue &&
		     find(&finder, owners->owned.at, verdicts->states) &&
		     anchor_heads(&finder, graph);

	rs_map_free(&finder.targets);
	rs_array_free(&finder.pointers);
	return found;
}
