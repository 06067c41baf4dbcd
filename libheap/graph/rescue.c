#include "libheap/graph/rescue.h"

#include <stdatomic.h>

#include "base/team.h"
#include "libheap/graph/disguises.h"
#include "libheap/graph/edges.h"

enum {
	REASON_SHIFT = 60 /* in a claim, above the slot */
};

struct rescue {
	struct rs_heap *heap;
	struct rs_lost *lost;
	const struct rs_pieces *suspects; /* by tile; or NULL */
	uint8_t *reasons;
	struct rs_addresses waiting; /* rescued, and still to be searched */
	uint8_t inherited;           /* the reason of the one being searched */
	bool failed;                 /* for lack of memory */

	struct rs_ranges roots; /* in pieces, to share out */
	/* By rank: the least reason and slot seen, so that the result does not depend on who saw
	 * what first; or 0. */
	atomic_uint_least64_t *claims;
	atomic_size_t next;
};

static bool is_marked(const struct rs_blocks *blocks, uint64_t start)
{
	return rs_blocks_cell(blocks, start)->marks & rs_cell_bit(start);
}

/* A plain pointer needs no entry: every later scan sees it. */
static void save(struct rescue *rescue, struct rs_disguised pointer, enum rs_reason reason)
{
	const struct rs_blocks *blocks = &rescue->heap->blocks;
	bool plain = reason == RS_REASON_INTERIOR;

	if (pointer.target == 0)
		return;
	rs_blocks_cell(blocks, pointer.target)->marks |= rs_cell_bit(pointer.target);
	rescue->reasons[rs_blocks_rank(blocks, pointer.target)] =
		plain ? rescue->inherited : (uint8_t)reason;
	rescue->failed |= !rs_array_push(&rescue->waiting, pointer.target) ||
			  (!plain && !rs_array_push(&rescue->heap->disguised, pointer));
}

static void save_sighted(void *context, const struct rs_sighting *seen)
{
	save(context,
	     (struct rs_disguised){
		     .slot = seen->slot, .word = seen->word, .target = seen->target },
	     seen->reason);
}

static void search_rescued(struct rescue *rescue)
{
	const struct rs_blocks *blocks = &rescue->heap->blocks;

	while (rescue->waiting.count > 0) {
		uint64_t start = rescue->waiting.at[--rescue->waiting.count];

		rescue->inherited = rescue->reasons[rs_blocks_rank(blocks, start)];
		rs_lost_search(rescue->lost, rs_blocks_range(blocks, start), NULL, save_sighted,
			       rescue);
	}
	rescue->inherited = RS_REASON_INTERIOR;
}

static void save_from_kernel(struct rescue *rescue)
{
	const struct rs_deposits *deposits = &rescue->heap->subject->image->deposits;

	for (size_t i = 0; i < deposits->count; i++) {
		struct rs_sighting seen = rs_lost_sight(rescue->lost, deposits->at[i].value);

		save(rescue,
		     (struct rs_disguised){ .word = seen.word,
					    .target = seen.target,
					    .deposit = &deposits->at[i] },
		     RS_REASON_KERNEL);
	}
}

static void save_from_registers(struct rescue *rescue, const struct rs_sources *sources)
{
	for (size_t i = 0; i < sources->words.count; i++) {
		if (sources->words.at[i].tid == 0)
			continue;
		struct rs_sighting seen = rs_lost_sight(rescue->lost, sources->words.at[i].value);

		save(rescue,
		     (struct rs_disguised){ .word = seen.word,
					    .target = seen.target,
					    .tid = sources->words.at[i].tid },
		     seen.reason);
	}
}

static void claim(void *context, const struct rs_sighting *seen)
{
	struct rescue *rescue = context;
	atomic_uint_least64_t *least =
		&rescue->claims[rs_blocks_rank(&rescue->heap->blocks, seen->target)];
	uint64_t mine = (uint64_t)seen->reason << REASON_SHIFT | seen->slot;

	for (uint64_t old = *least;
	     (old == 0 || mine < old) && !atomic_compare_exchange_weak(least, &old, mine);)
		;
}

static void claim_if_kept(void *context, const struct rs_sighting *seen)
{
	const struct rescue *rescue = context;
	const struct rs_blocks *blocks = &rescue->heap->blocks;
	uint64_t holder = rs_blocks_find(blocks, seen->slot);

	if (holder != 0 && is_marked(blocks, holder) &&
	    !rs_is_opaque(rescue->heap, rs_blocks_tile(blocks, holder), holder))
		claim(context, seen);
}

/* Tiles whole, since that is faster than block by block, and few words lead to a lost one. */
static void search_share(void *context, size_t member)
{
	struct rescue *rescue = context;
	const struct rs_tiles *tiles = &rescue->heap->blocks.tiles;

	(void)member;
	for (size_t i; (i = rescue->next++) < tiles->count + rescue->roots.count;)
		if (i < tiles->count)
			rs_lost_search(rescue->lost,
				       (struct rs_range){ tiles->at[i]->address,
							  tiles->at[i]->address + RS_TILE },
				       rescue->suspects ? &rescue->suspects[i] : NULL,
				       claim_if_kept, rescue);
		else
			rs_lost_search(rescue->lost, rescue->roots.at[i - tiles->count], NULL,
				       claim, rescue);
}

static bool cut_roots(struct rescue *rescue, const struct rs_source_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		struct rs_range rest = list->at[i].range;

		for (struct rs_extent run;
		     rs_memory_next(&rescue->heap->subject->image->memory, &rest, &run);)
			for (uint64_t at = run.range.start;
			     run.content == RS_PRESENT && at < run.range.end; at = rs_tile_end(at))
				if (!rs_array_push(&rescue->roots,
						   (struct rs_range){ at, rs_min(rs_tile_end(at),
										 run.range.end) }))
					return false;
	}
	return true;
}

static void save_claimed(struct rescue *rescue)
{
	const struct rs_heap *heap = rescue->heap;
	struct rs_block_walk walk = { .blocks = &heap->blocks, .unmarked_only = true };

	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		uint64_t least = rescue->claims[rs_blocks_rank(&heap->blocks, start)];
		struct rs_disguised pointer = { .slot = least % (UINT64_C(1) << REASON_SHIFT),
						.target = start };

		if (least == 0)
			continue;
		rs_memory_read(&heap->subject->image->memory, pointer.slot, &pointer.word, RS_WORD);
		save(rescue, pointer, (enum rs_reason)(least >> REASON_SHIFT));
	}
}

static void save_from_memory(struct rescue *rescue, const struct rs_sources *sources, size_t jobs)
{
	const struct rs_blocks *blocks = &rescue->heap->blocks;
	RS_AUTO_FREE atomic_uint_least64_t *claims = calloc(blocks->count, sizeof *claims);

	rescue->failed |= !claims || !cut_roots(rescue, &sources->list);
	if (rescue->failed)
		return;
	rescue->claims = claims;
	rs_team_run(jobs, search_share, rescue);
	save_claimed(rescue);
}

int rs_rescue(struct rs_heap *heap, const struct rs_sources *sources,
	      const struct rs_pieces *suspects, size_t jobs, uint8_t *reasons, struct rs_error *err)
{
	RS_AUTO_FREE struct rs_lost *lost = calloc(1, sizeof *lost);
	struct rescue rescue = {
		.heap = heap, .lost = lost, .suspects = suspects, .inherited = RS_REASON_INTERIOR
	};

	if (!lost)
		return rs_fail_memory(err);
	rescue.reasons = reasons;
	rs_lost_gather(lost, heap);
	if (lost->spans.count == 0)
		return RS_OK;
	/* The surest explanation first. */
	save_from_kernel(&rescue);
	search_rescued(&rescue);
	save_from_memory(&rescue, sources, jobs);
	search_rescued(&rescue);
	save_from_registers(&rescue, sources);
	search_rescued(&rescue);
	rs_disguises_sort(&heap->disguised);
	rs_array_free(&rescue.waiting);
	rs_ranges_free(&rescue.roots);
	return rescue.failed ? rs_fail_memory(err) : RS_OK;
}
