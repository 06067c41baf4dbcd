/* Only references lead to objects, so any other word that points to one is muted. Words that point
 * to malloc's blocks stay, wherever they lie: that is how a SafeHandle owns its memory.
 *
 * Every reference of a live object must lead to the start of another. That is the proof that the
 * walk has found them all, and that none was moving. */
#include "libheap/graph/edges.h"
#include "libheap/runtimes/dotnet/classes.h"
#include "libheap/runtimes/runtime.h"

enum {
	FEW_WORDS = 64
};

struct checker {
	struct rs_dn *dn;
	struct rs_heap *heap;
	struct rs_range span;         /* of all objects */
	struct rs_addresses dangling; /* the objects with such a reference, in order */
	bool failed;
};

static void mute(struct checker *checker, uint64_t slot)
{
	checker->failed |=
		rs_heap_mute(checker->heap, (struct rs_range){ slot, slot + RS_WORD }) < 0;
}

static inline void mute_if_stray(struct checker *checker, uint64_t slot, uint64_t word)
{
	if (rs_range_holds(checker->span, word) && rs_ranges_hold(&checker->heap->traced, word))
		mute(checker, slot);
}

static inline void mute_strays(struct checker *checker, struct rs_range range)
{
	if (rs_range_size(range) <= FEW_WORDS * RS_WORD) {
		for (uint64_t slot = range.start; slot < range.end; slot += RS_WORD)
			mute_if_stray(checker, slot, rs_heap_word(checker->heap, slot));
		return;
	}
	for (struct rs_word_walk walk = rs_word_walk_over(checker->heap, range);
	     rs_word_walk_next(&walk);)
		mute_if_stray(checker, walk.address, walk.word);
}

/* `whole` is an object or an element. False if one of its references dangles. */
static bool check_whole(struct checker *checker, const struct rs_dn_class *class,
			struct rs_range whole)
{
	uint64_t slot = whole.start;
	bool sound = true;

	for (size_t i = 0; i < class->references.count; i++) {
		struct rs_range run = class->references.at[i];

		mute_strays(checker, (struct rs_range){ slot, whole.start + run.start });
		for (slot = whole.start + run.start; slot < whole.start + run.end;
		     slot += RS_WORD) {
			uint64_t word = rs_heap_word(checker->heap, slot);

			if (word != 0 && !rs_dn_is_object(checker->heap, word)) {
				mute(checker, slot);
				sound = false;
			}
		}
	}
	mute_strays(checker, (struct rs_range){ slot, whole.end });
	return sound;
}

static void check_object(struct checker *checker, const struct rs_dn_class *class,
			 struct rs_range block)
{
	bool sound = true;

	if (class->item_size != 0 && class->references.count > 0) {
		struct rs_range elements = { rs_dn_elements(class, block.start),
					     block.end - RS_WORD };

		mute_strays(checker, (struct rs_range){ block.start, elements.start });
		for (uint64_t at = elements.start; at < elements.end; at += class->item_size)
			sound &= check_whole(checker, class,
					     (struct rs_range){ at, at + class->item_size });
		mute_strays(checker, (struct rs_range){ elements.end, block.end });
	} else {
		sound = check_whole(checker, class, block);
	}
	if (class->keeper != 0 && rs_dn_is_object(checker->heap, class->keeper))
		checker->failed |= rs_heap_tie(checker->heap, block.start, class->keeper) < 0;
	checker->failed |= !sound && !rs_array_push(&checker->dangling, block.start);
}

/* Stacks, handles and the collector's own lists: the roots among those words are held. */
static void mute_outside(struct checker *checker)
{
	const struct rs_heap *heap = checker->heap;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges rest = { 0 };

	checker->failed |= !rs_ranges_add_outside(
		&rest, (struct rs_range){ 0, UINT64_C(1) << RS_ADDRESS_BITS }, &heap->traced);
	for (size_t i = 0; i < rest.count; i++)
		mute_strays(checker, rest.at[i]);
}

static void reach(struct checker *checker, uint64_t *reached, struct rs_addresses *pending,
		  uint64_t start)
{
	uint32_t rank = rs_blocks_rank(&checker->heap->blocks, start);

	if (!rs_ranges_hold(&checker->heap->traced, start) || (reached[rank / 64] >> rank % 64 & 1))
		return;
	reached[rank / 64] |= UINT64_C(1) << rank % 64;
	checker->failed |= !rs_array_push(pending, start);
}

/* Garbage may dangle, since a sweep frees objects in the order of their addresses. */
static uint64_t find_live_dangling(struct checker *checker)
{
	const struct rs_heap *heap = checker->heap;
	const struct rs_addresses *dangling = &checker->dangling;
	RS_AUTO_FREE uint64_t *reached = calloc(heap->blocks.count / 64 + 1, sizeof *reached);
	RS_AUTO_FREE struct rs_addresses pending = { 0 };

	checker->failed |= !reached;
	for (size_t i = 0; reached && i < heap->held.count; i++)
		if (rs_dn_is_object(checker->heap, heap->held.at[i]))
			reach(checker, reached, &pending, heap->held.at[i]);
	while (reached && pending.count > 0) {
		uint64_t object = pending.at[--pending.count];
		size_t index = rs_array_bisect(dangling, rs_word_precedes, object);

		if (index < dangling->count && dangling->at[index] == object)
			return object;
		for (struct rs_reference_walk walk = rs_references_of(heap, object);
		     rs_reference_next(&walk);)
			reach(checker, reached, &pending, walk.target);
	}
	return 0;
}

int rs_dn_read_references(struct rs_dn *dn)
{
	struct rs_heap *heap = dn->heap;
	struct checker checker = { dn, heap,
				   .span = { heap->traced.at[0].start,
					     heap->traced.at[heap->traced.count - 1].end } };
	struct rs_block_walk walk = { .blocks = &heap->blocks };

	for (uint64_t start; !checker.failed && (start = rs_block_walk_next(&walk)) != 0;) {
		const struct rs_dn_class *class = rs_dn_class_of(dn, start);

		if (class)
			check_object(&checker, class, rs_blocks_range(&heap->blocks, start));
	}
	mute_outside(&checker);
	rs_disguises_sort(&heap->disguised);
	uint64_t object =
		checker.dangling.count > 0 && !checker.failed ? find_live_dangling(&checker) : 0;

	rs_array_free(&checker.dangling);
	if (checker.failed)
		return rs_fail_memory(heap->err);
	return object ? rs_dn_refuse(dn, "an object refers to what is no object", object) : RS_OK;
}
