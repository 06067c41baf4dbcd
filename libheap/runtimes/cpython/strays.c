/* pymalloc hands out the same few addresses again and again, so the unwritten parts of raw memory
 * are full of words that seem to point to objects. A word of unknown meaning keeps an object only
 * if the object's count has room for it. */
#include "base/table.h"
#include "libheap/errands.h"
#include "libheap/graph/edges.h"
#include "libheap/runtimes/cpython/members.h"
#include "libheap/runtimes/cpython/names.h"
#include "libheap/runtimes/cpython/visitor.h"

enum {
	IS_BUFFER = 0x8000, /* only its own object keeps it */
	IS_KNOWN = 0x4000,  /* a visit gives its words */
	MOST_COUNTED = IS_KNOWN - 1
};

struct finder {
	struct rs_heap *heap;
	const struct rs_py *py;
	uint16_t *facts;             /* by rank: those flags, and the number of known references */
	struct rs_py_object object;  /* that is being visited */
	struct rs_addresses unknown; /* slots of objects */
	struct rs_errands uncounted;
	bool failed;
};

static void catch_up(struct finder *finder)
{
	uint16_t *facts = finder->facts;
	const uint32_t *ranks = finder->uncounted.ranks;
	size_t count =
		rs_errands_take(&finder->uncounted, &finder->heap->blocks, facts, sizeof *facts);

	for (size_t i = 0; i < count; i++)
		if (ranks[i] != RS_NO_RANK && (facts[ranks[i]] & MOST_COUNTED) < MOST_COUNTED)
			facts[ranks[i]]++;
}

static bool count(void *context, const struct rs_py_reference *reference)
{
	struct finder *finder = context;
	const struct rs_blocks *blocks = &finder->heap->blocks;
	uint64_t start;

	if (reference->hold == RS_PY_STRONG || reference->hold == RS_PY_TWIN) {
		if (rs_errands_add(&finder->uncounted, blocks, reference->value))
			catch_up(finder);
	} else if (reference->hold == RS_PY_BUFFER) {
		finder->facts[rs_blocks_rank(blocks, reference->buffer.start)] |=
			IS_BUFFER | IS_KNOWN;
	} else if (reference->hold <= RS_PY_MAYBE &&
		   (start = rs_blocks_find(blocks, reference->value))) {
		if (rs_py_is_array_data(finder->py, &finder->object, reference->slot))
			finder->facts[rs_blocks_rank(blocks, start)] |= IS_BUFFER;
		else
			finder->failed |= !rs_array_push(&finder->unknown, reference->slot);
	}
	return true;
}

static void judge(struct finder *finder, uint64_t slot)
{
	struct rs_heap *heap = finder->heap;
	uint64_t word = rs_heap_word(heap, slot);
	uint64_t start = rs_blocks_find(&heap->blocks, word);
	uint16_t facts = start ? finder->facts[rs_blocks_rank(&heap->blocks, start)] : 0;
	uint64_t known = facts & MOST_COUNTED;
	struct rs_py_object object;

	if ((facts & IS_BUFFER) ||
	    (known > 0 && rs_py_object_in(finder->py, rs_py_block(finder->py, start), &object) &&
	     (known >= rs_min(object.count, MOST_COUNTED) || object.immortal ||
	      word - object.address >= RS_WORD)))
		finder->failed |=
			!rs_array_push(&heap->weak, (struct rs_weak_slot){ slot, RS_WEAK_STALE });
}

bool rs_py_find_strays(const struct rs_owners *owners, struct rs_heap *heap)
{
	RS_AUTO_TABLE uint16_t *facts = rs_table_allocate(heap->blocks.count + 1, sizeof *facts);
	struct finder finder = { heap, heap->runtime_state, facts, .failed = !facts };
	struct rs_block_walk walk = { .blocks = &heap->blocks };

	for (uint32_t rank = 0; !finder.failed && rank < heap->blocks.count; rank++) {
		uint64_t start = rs_block_walk_next(&walk);

		if ((facts[rank] & IS_BUFFER) ||
		    !rs_py_object_in(finder.py, rs_py_block(finder.py, start), &finder.object))
			continue;
		facts[rank] |= IS_KNOWN;
		rs_py_visit(finder.py, &finder.object, count, &finder);
	}
	catch_up(&finder);
	for (size_t i = 0; !finder.failed && i < finder.unknown.count; i++)
		judge(&finder, finder.unknown.at[i]);
	/* An extension's object is likelier to mean it than raw memory is. */
	for (size_t i = 0; !finder.failed && i < finder.unknown.count; i++) {
		uint64_t word = rs_heap_word(heap, finder.unknown.at[i]);

		if (rs_names_block(heap, word, rs_blocks_find(&heap->blocks, word)) &&
		    rs_errands_add(&finder.uncounted, &heap->blocks, word))
			catch_up(&finder);
	}
	catch_up(&finder);
	walk = (struct rs_block_walk){ .blocks = &heap->blocks };
	for (uint32_t rank = 0; !finder.failed && rank < heap->blocks.count; rank++) {
		uint64_t start = rs_block_walk_next(&walk);

		if (facts[rank] & IS_KNOWN)
			continue;
		for (struct rs_reference_walk words = rs_references_of(heap, start);
		     rs_reference_next(&words);)
			judge(&finder, words.slot);
	}
	for (size_t i = 0; !finder.failed && i < owners->owned.count; i++)
		judge(&finder, owners->owned.at[i].slot);
	rs_array_free(&finder.unknown);
	return !finder.failed;
}
