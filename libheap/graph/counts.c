#include "libheap/graph/counts.h"

#include "base/map.h"
#include "libheap/graph/edges.h"
#include "libscan/tcb.h"

/* .assume.lost-once: native code that starts up takes a few references for the life of the process,
 * and keeps no pointer to them. That is no mistake which grows. One that does, loses objects of one
 * sort again and again. Were that false, we would report a false leak. */
#define MUCH_OF_A_SORT (256 * RS_KIB)
#define BYTES_PER_ALLOWED RS_KIB
#define HELD_BY_A_THREAD UINT64_C(100)  /* of a sort, in its frames */
#define FOREIGN_OF_A_THREAD UINT64_C(4) /* such as what it was started with */

/* What is left of a sort's allowance. */
struct tally {
	int64_t heads;
	int64_t bytes;
};

bool rs_counts_find_spared(const struct rs_heap *heap, struct rs_addresses *spared)
{
	struct rs_block_walk walk = { .blocks = &heap->blocks, .unmarked_only = true };

	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;)
		if (heap->runtime->count_of(heap, start).life == RS_LIFE_EXEMPT &&
		    !rs_array_push(spared, start))
			return false;
	return true;
}

/* Every word that may be a reference counts as one, so a doubt can only explain an object. */
bool rs_counts_explain(const struct rs_heap *heap, struct rs_addresses *unexplained,
		       struct rs_addresses *explained)
{
	const struct rs_blocks *blocks = &heap->blocks;
	RS_AUTO_FREE uint32_t *found = calloc(blocks->count + 1, sizeof *found);
	struct rs_block_walk walk = { .blocks = blocks, .unmarked_only = true };

	if (!found)
		return false;
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;)
		for (struct rs_reference_walk words = rs_references_of(heap, start);
		     rs_reference_next(&words);)
			if (rs_names_block(heap, words.word, words.target))
				found[rs_blocks_rank(blocks, words.target)]++;
	walk = (struct rs_block_walk){ .blocks = blocks, .unmarked_only = true };
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		struct rs_count count = heap->runtime->count_of(heap, start);
		struct rs_addresses *list = count.references > found[rs_blocks_rank(blocks, start)]
						    ? unexplained
						    : explained;

		if (count.life == RS_LIFE_COUNTED && !rs_array_push(list, start))
			return false;
	}
	return true;
}

/* Threads that a fork left behind never drop the references that their frames had. */
static bool count_vanished_threads(const struct rs_heap *heap, uint64_t *count)
{
	RS_AUTO_FREE struct rs_tcbs tcbs = { 0 };
	struct rs_error err;

	if (rs_tcbs_list(heap->subject, &tcbs, &err) < 0)
		return false;
	for (size_t i = 0; i < tcbs.count; i++)
		*count += !tcbs.at[i].thread &&
			  rs_tcb_life(&heap->subject->image->memory, tcbs.at[i].address).fate ==
				  RS_FATE_UNFINISHED;
	return true;
}

static struct tally *tally_of(struct rs_map *tallies, const struct rs_heap *heap, uint64_t sort,
			      uint64_t vanished)
{
	struct tally *tally = rs_map_find(tallies, &sort, sizeof sort);

	if (tally)
		return tally;
	uint64_t allowed =
		sort == 0 ? vanished * FOREIGN_OF_A_THREAD
			  : vanished * HELD_BY_A_THREAD + heap->runtime->allowance_for(heap, sort);
	const struct tally fresh = {
		(int64_t)allowed,
		vanished ? INT64_MAX : (int64_t)(MUCH_OF_A_SORT + allowed * BYTES_PER_ALLOWED)
	};

	return rs_map_add(tallies, &sort, sizeof sort, &fresh, sizeof fresh);
}

bool rs_counts_pardon(const struct rs_heap *heap, struct rs_heads *heads)
{
	RS_CLEANUP(rs_map_free) struct rs_map tallies = { 0 };
	uint64_t vanished = 0;

	if (heads->count > 0 && !count_vanished_threads(heap, &vanished))
		return false;
	for (size_t i = 0; i < heads->count; i++) {
		const struct rs_head *head = &heads->at[i];
		struct tally *tally = tally_of(
			&tallies, heap, heap->runtime->count_of(heap, head->start).sort, vanished);

		if (!tally)
			return false;
		tally->heads--;
		tally->bytes -=
			(int64_t)(rs_blocks_size(&heap->blocks, head->start) + head->held_bytes);
	}
	for (size_t i = 0; i < heads->count; i++) {
		uint64_t sort = heap->runtime->count_of(heap, heads->at[i].start).sort;
		const struct tally *tally = tally_of(&tallies, heap, sort, vanished);

		if (tally->heads >= 0 && tally->bytes >= 0)
			heads->at[i].state = RS_STATE_POSSIBLE;
	}
	return true;
}
