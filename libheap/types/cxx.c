/* Guesses at libstdc++'s containers, where there is no debugging information. */
#include "libheap/graph/edges.h"
#include "libheap/types/types.h"

#define MAX_LOAD_OF_ONE UINT32_C(0x3f800000) /* the float in a hash table's default policy */

static const struct rs_type *guess(struct rs_types *types, const char *what, enum rs_role role)
{
	return rs_types_add(
		types, (struct rs_type){ .name = what, .evidence = RS_BY_STRUCTURE, .role = role });
}

const struct rs_type *rs_cxx_node(struct rs_types *types, uint64_t start, uint64_t size)
{
	const struct rs_heap *heap = types->heap;
	uint64_t first = rs_heap_word(heap, start);
	uint64_t second = rs_heap_word(heap, start + RS_WORD);

	if (size < 3 * RS_WORD || second % RS_WORD != 0 || !rs_mirror_has(heap->mirror, second))
		return NULL;
	/* A colour, then the parent, whose parent, left or right leads back. */
	for (uint64_t link = RS_WORD;
	     (uint32_t)first <= 1 && size > 4 * RS_WORD && link <= 3 * RS_WORD; link += RS_WORD)
		if (rs_heap_word(heap, second + link) == start &&
		    (uint32_t)rs_heap_word(heap, second) <= 1)
			return guess(types, "std::map node", RS_ROLE_NODE);
	if (first != start && rs_heap_word(heap, first + RS_WORD) == start &&
	    rs_heap_word(heap, second) == start)
		return guess(types, "std::list node", RS_ROLE_NODE);
	return NULL;
}

/* False if the block has a name already. */
static bool give(struct rs_types *types, uint32_t *ids, uint64_t start, const struct rs_type *type)
{
	uint32_t *id = &ids[rs_blocks_rank(&types->heap->blocks, start)];

	if (*id != 0 && rs_link_by_id(types, *id)->trust != RS_TRUST_UNTYPED)
		return false;
	*id = rs_types_retype(types, *id, type, RS_TRUST_GUESS)->id;
	return *id != 0;
}

static void give_storage(struct rs_types *types, uint32_t *ids, uint64_t start, const char *what,
			 struct rs_filling filling)
{
	if (give(types, ids, start, guess(types, what, RS_ROLE_STORAGE)))
		rs_types_fill(types, rs_blocks_rank(&types->heap->blocks, start), filling);
}

/* Other buffers have a length and a capacity too, such as V8's, which has its length thrice. */
static bool is_string(const struct rs_heap *heap, uint64_t block, const uint64_t after[4])
{
	uint64_t length = after[0];

	return length <= after[1] && after[1] >= 16 && after[2] != after[1] &&
	       rs_size_fits(after[1] + 1, rs_blocks_size(&heap->blocks, block)) &&
	       (uint8_t)rs_heap_bits(heap, block + length) == 0 &&
	       (length == 0 || ((uint8_t)rs_heap_bits(heap, block) != 0 &&
				(uint8_t)rs_heap_bits(heap, block + length - 1) != 0));
}

/* `after` holds the four words that follow a pointer to the start of `block`. */
static void name_by_referrer(struct rs_types *types, uint32_t *ids, uint64_t block,
			     const uint64_t after[4])
{
	const struct rs_heap *heap = types->heap;
	uint64_t size = rs_blocks_size(&heap->blocks, block);

	if (size == 0)
		return;
	uint32_t id = ids[rs_blocks_rank(&heap->blocks, block)];

	if (id != 0 && rs_link_by_id(types, id)->trust != RS_TRUST_UNTYPED)
		return;
	if (after[0] - block <= after[1] - block && rs_size_fits(after[1] - block, size)) {
		give_storage(types, ids, block, "std::vector storage",
			     (struct rs_filling){ .used_bytes = after[0] - block });
	} else if (is_string(heap, block, after)) {
		give_storage(types, ids, block, "std::string text",
			     (struct rs_filling){ after[0], after[0] + 1 });
	} else if ((uint32_t)after[3] == MAX_LOAD_OF_ONE && after[0] <= size &&
		   rs_size_fits(after[0] * RS_WORD, size)) {
		const struct rs_type *node = guess(types, "std::unordered_map node", RS_ROLE_NODE);

		give(types, ids, block, guess(types, "std::unordered_map buckets", RS_ROLE_INDEX));
		for (uint64_t at = after[1];
		     rs_blocks_size(&heap->blocks, at) != 0 && give(types, ids, at, node);)
			at = rs_heap_word(heap, at);
	}
}

static void name_referents(struct rs_types *types, uint32_t *ids, struct rs_range range)
{
	const struct rs_heap *heap = types->heap;
	struct rs_word_walk walk = rs_references_in(heap, range).words;

	while (rs_word_walk_next(&walk)) {
		uint64_t after[4] = { 0 };

		if (!rs_blocks_tile(&heap->blocks, walk.word))
			continue;
		for (uint64_t i = 0;
		     i < RS_COUNT(after) && walk.address + (i + 1) * RS_WORD < range.end; i++)
			after[i] = rs_heap_word(heap, walk.address + (i + 1) * RS_WORD);
		/* These cheap tests spare most pointers a cache miss. */
		if ((after[0] - walk.word <= after[1] - walk.word &&
		     after[1] - walk.word < 64 * RS_GIB) ||
		    (after[0] <= after[1] && after[1] - 16 < RS_GIB) ||
		    (uint32_t)after[3] == MAX_LOAD_OF_ONE)
			name_by_referrer(types, ids, walk.word, after);
	}
}

void rs_cxx_assign(struct rs_types *types, uint32_t *ids, bool all)
{
	const struct rs_blocks *blocks = &types->heap->blocks;
	struct rs_block_walk walk = { .blocks = blocks };

	for (size_t i = 0; all && i < types->sources->list.count; i++) {
		struct rs_range range = types->sources->list.at[i].range;
		const struct rs_module *module =
			rs_modules_find(types->heap->subject->modules, range.start);

		/* A FILE's pointers to its buffer look like a vector's. */
		if (!module || !rs_module_is_libc(module))
			name_referents(types, ids, range);
	}
	for (uint32_t rank = 0; rank < blocks->count; rank++) {
		if (!all && types->states[rank] == RS_STATE_REACHABLE)
			continue;
		uint64_t start = all ? rs_block_walk_next(&walk) : rs_blocks_select(blocks, rank);

		name_referents(types, ids, rs_blocks_range(blocks, start));
	}
}
