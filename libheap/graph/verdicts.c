#include "libheap/graph/verdicts.h"

#include "libheap/graph/edges.h"
#include "libheap/graph/marker.h"
#include "libheap/graph/rescue.h"

/* While verdicts are being reached, a state may also be one of these. */
enum {
	UNREACHED = RS_STATES,
	SWEPT
};

struct judge {
	struct rs_verdicts *verdicts;
	struct rs_heap *heap;
	size_t jobs;
	struct rs_progress *progress;
	struct rs_addresses lost;
	struct rs_addresses candidates;
	struct rs_error *err;
};

static uint8_t *state_of(const struct judge *judge, uint64_t start)
{
	return &judge->verdicts->states[rs_blocks_rank(&judge->heap->blocks, start)];
}

/* First by pointers to starts alone; what any pointer reaches beyond that is possible. */
static int mark(struct judge *judge, const struct rs_sources *sources)
{
	struct rs_verdicts *verdicts = judge->verdicts;
	struct rs_block_walk walk = { .blocks = &judge->heap->blocks, .unmarked_only = true };
	RS_CLEANUP(rs_marker_free)
	struct rs_marker marker = { .heap = judge->heap,
				    .progress = judge->progress,
				    .reasons = verdicts->reasons };

	for (size_t i = 0; i < sources->words.count; i++)
		rs_marker_add_word(&marker, sources->words.at[i].value);
	for (size_t i = 0; i < sources->list.count; i++)
		rs_marker_add_range(&marker, sources->list.at[i].range);
	if (rs_marker_run(&marker, judge->jobs, judge->err) < 0)
		return judge->err->code;
	marker.interior = true;
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		uint32_t rank = rs_blocks_rank(walk.blocks, start);

		verdicts->states[rank] = RS_STATE_POSSIBLE;
		if (verdicts->reasons[rank])
			rs_marker_add_word(&marker, start);
	}
	if (rs_marker_run(&marker, judge->jobs, judge->err) < 0 ||
	    rs_rescue(judge->heap, sources, judge->jobs, verdicts->reasons, judge->err) < 0)
		return judge->err->code;
	walk = (struct rs_block_walk){ .blocks = walk.blocks, .unmarked_only = true };
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;)
		*state_of(judge, start) = UNREACHED;
	return RS_OK;
}

/* Appends to `reached` the blocks in state `from` that `head` leads to, and puts them in `to`. */
static int flood(const struct judge *judge, struct rs_head *head, uint8_t from, uint8_t to,
		 struct rs_addresses *reached)
{
	size_t next = reached->count;

	for (uint64_t block = head->start;; block = reached->at[next++]) {
		for (struct rs_reference_walk walk = rs_references_of(judge->heap, block);
		     rs_reference_next(&walk);) {
			uint8_t *state = state_of(judge, walk.target);

			/* A pointer into a block's own middle, as a short string has, is no cycle.
			 */
			if (walk.target == head->start &&
			    (block != head->start || rs_names_block(judge->heap, walk.word, block)))
				head->cycle = true;
			if (*state != from)
				continue;
			*state = to;
			if (!rs_array_push(reached, walk.target))
				return rs_fail_memory(judge->err);
		}
		if (next == reached->count)
			return RS_OK;
	}
}

/* A flood from each lost block that none has reached yet. One that starts later may reach an
 * earlier one's blocks, but not the other way round. */
static int find_candidates(struct judge *judge)
{
	struct rs_block_walk walk = { .blocks = &judge->heap->blocks, .unmarked_only = true };

	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		if (*state_of(judge, start) != UNREACHED)
			continue;
		*state_of(judge, start) = SWEPT;
		judge->lost.count = 0;
		if (!rs_array_push(&judge->candidates, start))
			return rs_fail_memory(judge->err);
		if (flood(judge, &(struct rs_head){ .start = start }, UNREACHED, SWEPT,
			  &judge->lost) < 0)
			return judge->err->code;
		if (judge->candidates.count % 4096 == 0)
			rs_progress_report(judge->progress, "tracing leaks", walk.tile,
					   walk.blocks->tiles.count);
	}
	return RS_OK;
}

/* So, taken in reverse, a candidate that is still unreached has nothing above it but its cycle. */
static int find_heads(struct judge *judge)
{
	struct rs_verdicts *verdicts = judge->verdicts;
	struct rs_addresses *indirect = &verdicts->indirect;

	for (size_t i = judge->candidates.count; i-- > 0;) {
		struct rs_head head = { .start = judge->candidates.at[i],
					.held_at = (uint32_t)indirect->count,
					.state = RS_STATE_LEAKED };

		if (*state_of(judge, head.start) != SWEPT)
			continue;
		*state_of(judge, head.start) = RS_STATE_LEAKED;
		if (flood(judge, &head, SWEPT, RS_STATE_INDIRECT, indirect) < 0)
			return judge->err->code;
		head.held_blocks = (uint32_t)indirect->count - head.held_at;
		for (size_t k = head.held_at; k < indirect->count; k++)
			head.held_bytes += rs_blocks_size(&judge->heap->blocks, indirect->at[k]);
		if (!rs_array_push(&verdicts->heads, head))
			return rs_fail_memory(judge->err);
	}
	return RS_OK;
}

/* Puts the heads, which came in reverse, in order among the possible blocks. */
static int merge_possible(struct judge *judge)
{
	struct rs_verdicts *verdicts = judge->verdicts;
	RS_AUTO_FREE struct rs_heads heads = verdicts->heads;
	struct rs_block_walk walk = { .blocks = &judge->heap->blocks };
	size_t count = judge->heap->blocks.count;
	bool any = memchr(verdicts->states, RS_STATE_POSSIBLE, count) != NULL;
	bool done = true;

	verdicts->heads = (struct rs_heads){ 0 };
	for (size_t rank = 0; any && done && rank < count; rank++) {
		struct rs_head possible = { .start = rs_block_walk_next(&walk),
					    .state = RS_STATE_POSSIBLE,
					    .reason = (uint8_t)rs_verdicts_reason(verdicts, rank) };

		if (verdicts->states[rank] == RS_STATE_POSSIBLE)
			done = rs_array_push(&verdicts->heads, possible);
		else if (verdicts->states[rank] == RS_STATE_LEAKED)
			done = rs_array_push(&verdicts->heads, heads.at[--heads.count]);
	}
	while (done && heads.count > 0)
		done = rs_array_push(&verdicts->heads, heads.at[--heads.count]);
	return done ? RS_OK : rs_fail_memory(judge->err);
}

int rs_verdicts_reach(struct rs_verdicts *verdicts, struct rs_heap *heap,
		      const struct rs_sources *sources, size_t jobs, struct rs_progress *progress,
		      struct rs_error *err)
{
	struct judge judge = {
		.verdicts = verdicts, .heap = heap, .jobs = jobs, .progress = progress, .err = err
	};

	verdicts->states = calloc(heap->blocks.count + 1, 1);
	verdicts->reasons = calloc(heap->blocks.count + 1, 1);
	int status =
		verdicts->states && verdicts->reasons ? mark(&judge, sources) : rs_fail_memory(err);

	if (status == RS_OK)
		status = find_candidates(&judge);
	if (status == RS_OK)
		status = find_heads(&judge);
	rs_array_free(&judge.lost);
	rs_array_free(&judge.candidates);
	return status < 0 ? status : merge_possible(&judge);
}

void rs_verdicts_free(struct rs_verdicts *verdicts)
{
	free(verdicts->states);
	free(verdicts->reasons);
	verdicts->states = verdicts->reasons = NULL;
	rs_array_free(&verdicts->heads);
	rs_array_free(&verdicts->indirect);
}
