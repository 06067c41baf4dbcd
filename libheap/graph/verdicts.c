#include "libheap/graph/verdicts.h"

#include "libheap/graph/counts.h"
#include "libheap/graph/edges.h"
#include "libheap/graph/marker.h"
#include "libheap/graph/rescue.h"

/* While verdicts are being reached, a state may also be one of these. */
enum {
	UNREACHED = RS_STATES,
	SWEPT,
	COLLECTABLE
};

#define IN(state) (1U << (state))

struct judge {
	struct rs_verdicts *verdicts;
	struct rs_heap *heap;
	const struct rs_links *links;
	size_t jobs;
	struct rs_progress *progress;
	struct rs_addresses lost;
	struct rs_addresses candidates;
	size_t counted_candidates;  /* the first of those, whose counts nothing explains */
	struct rs_addresses cycles; /* the candidates among garbage */
	struct rs_error *err;
};

static uint8_t *state_of(const struct judge *judge, uint64_t start)
{
	return &judge->verdicts->states[rs_blocks_rank(&judge->heap->blocks, start)];
}

static int spare(struct judge *judge, struct rs_marker *marker)
{
	struct rs_addresses *spared = &judge->verdicts->spared;

	if (!rs_counts_find_spared(judge->heap, spared))
		return rs_fail_memory(judge->err);
	for (size_t i = 0; i < spared->count; i++)
		rs_marker_add_word(marker, spared->at[i]);
	return rs_marker_run(marker, judge->jobs, judge->err);
}

/* First by pointers to starts alone; what any pointer reaches beyond that is possible. */
static int mark(struct judge *judge, const struct rs_sources *sources)
{
	struct rs_verdicts *verdicts = judge->verdicts;
	struct rs_block_walk walk = { .blocks = &judge->heap->blocks, .unmarked_only = true };
	RS_CLEANUP(rs_spread_free)
	struct rs_spread spread = { .links = judge->links, .jobs = judge->jobs };
	RS_CLEANUP(rs_marker_free)
	struct rs_marker marker = { .heap = judge->heap,
				    .progress = judge->progress,
				    .reasons = verdicts->reasons,
				    .spread = judge->links->first ? &spread : NULL };

	if (marker.spread && !rs_spread_open(&spread, walk.blocks))
		return rs_fail_memory(judge->err);
	for (size_t i = 0; i < sources->words.count; i++)
		rs_marker_add_word(&marker, sources->words.at[i].value);
	for (size_t i = 0; i < sources->list.count; i++)
		rs_marker_add_range(&marker, sources->list.at[i].range);
	if (rs_marker_run(&marker, judge->jobs, judge->err) < 0 ||
	    (rs_heap_has_counts(judge->heap) && spare(judge, &marker) < 0))
		return judge->err->code;
	marker.interior = true;
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		uint32_t rank = rs_blocks_rank(walk.blocks, start);

		verdicts->states[rank] = RS_STATE_POSSIBLE;
		if (verdicts->reasons[rank])
			rs_marker_add_word(&marker, start);
	}
	if (rs_marker_run(&marker, judge->jobs, judge->err) < 0 ||
	    rs_rescue(judge->heap, sources, judge->links->suspects, judge->jobs, verdicts->reasons,
		      judge->err) < 0)
		return judge->err->code;
	walk = (struct rs_block_walk){ .blocks = walk.blocks, .unmarked_only = true };
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;)
		*state_of(judge, start) = UNREACHED;
	return RS_OK;
}

struct flood {
	struct rs_head *head;
	unsigned from;
	uint8_t to;
	struct rs_addresses *reached;
};

/* False if memory ran out, as from the next. */
static bool flood_by_words(const struct judge *judge, const struct flood *flood, uint64_t block)
{
	struct rs_head *head = flood->head;

	for (struct rs_reference_walk walk = rs_references_of(judge->heap, block);
	     rs_reference_next(&walk);) {
		uint8_t *state = state_of(judge, walk.target);

		/* A pointer into a block's own middle, as a short string has, is no cycle. */
		if (walk.target == head->start &&
		    (block != head->start || rs_names_block(judge->heap, walk.word, block)))
			head->cycle = true;
		if (!(flood->from & IN(*state)))
			continue;
		*state = flood->to;
		if (!rs_array_push(flood->reached, walk.target))
			return false;
	}
	return true;
}

static bool flood_by_links(const struct judge *judge, const struct flood *flood, uint64_t block)
{
	const struct rs_blocks *blocks = &judge->heap->blocks;
	const uint32_t *first = &judge->links->first[rs_blocks_rank(blocks, block)];
	uint32_t head = rs_blocks_rank(blocks, flood->head->start);

	for (uint32_t i = first[0]; i < first[1]; i++) {
		uint32_t target = judge->links->edges[i] & RS_RANK_MASK;
		uint8_t *state = &judge->verdicts->states[target];

		flood->head->cycle |= target == head;
		if (!(flood->from & IN(*state)))
			continue;
		*state = flood->to;
		if (!rs_array_push(flood->reached, rs_blocks_select(blocks, target)))
			return false;
	}
	return true;
}

/* Appends to `reached` the blocks in any of the states `from` that `head` leads to, and puts them
 * in `to`. Links leave out what a head says of itself, but heads come in order of address. */
static int flood(const struct judge *judge, struct rs_head *head, unsigned from, uint8_t to,
		 struct rs_addresses *reached)
{
	const struct flood flood = { head, from, to, reached };
	size_t next = reached->count;
	bool done = flood_by_words(judge, &flood, head->start);

	for (; done && next < reached->count; next++)
		done = judge->links->first ? flood_by_links(judge, &flood, reached->at[next])
					   : flood_by_words(judge, &flood, reached->at[next]);
	return done ? RS_OK : rs_fail_memory(judge->err);
}

/* A flood from a block, unless one has reached it already. One that starts later may reach an
 * earlier one's blocks, but not the other way round. */
static int try_candidate(struct judge *judge, uint64_t start, unsigned from, uint8_t to,
			 struct rs_addresses *candidates)
{
	if (*state_of(judge, start) != UNREACHED)
		return RS_OK;
	*state_of(judge, start) = to;
	judge->lost.count = 0;
	if (!rs_array_push(candidates, start))
		return rs_fail_memory(judge->err);
	return flood(judge, &(struct rs_head){ .start = start }, from, to, &judge->lost);
}

/* What hangs from an object with an unexplained count is lost. What hangs from the other objects is
 * garbage, unless a lost block turns out to hold it. */
static int find_counted_candidates(struct judge *judge)
{
	RS_AUTO_FREE struct rs_addresses unexplained = { 0 };
	RS_AUTO_FREE struct rs_addresses explained = { 0 };
	int status = rs_counts_explain(judge->heap, &unexplained, &explained)
			     ? RS_OK
			     : rs_fail_memory(judge->err);

	for (size_t i = 0; status == RS_OK && i < unexplained.count; i++)
		status = try_candidate(judge, unexplained.at[i], IN(UNREACHED), SWEPT,
				       &judge->candidates);
	judge->counted_candidates = judge->candidates.count;
	for (size_t i = 0; status == RS_OK && i < explained.count; i++)
		status = try_candidate(judge, explained.at[i], IN(UNREACHED), COLLECTABLE,
				       &judge->cycles);
	return status;
}

/* The collector will free these, and finalizers what they hold. */
static int find_traced_candidates(struct judge *judge)
{
	struct rs_block_walk walk = { .blocks = &judge->heap->blocks, .unmarked_only = true };

	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;)
		if (rs_ranges_hold(&judge->heap->traced, start) &&
		    try_candidate(judge, start, IN(UNREACHED), COLLECTABLE, &judge->cycles) < 0)
			return judge->err->code;
	return RS_OK;
}

static int find_candidates(struct judge *judge)
{
	struct rs_block_walk walk = { .blocks = &judge->heap->blocks, .unmarked_only = true };
	size_t walked = 0;

	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0;) {
		if (try_candidate(judge, start, IN(UNREACHED) | IN(COLLECTABLE), SWEPT,
				  &judge->candidates) < 0)
			return judge->err->code;
		if (++walked % 4096 == 0)
			rs_progress_report(judge->progress, "tracing leaks", walk.tile,
					   walk.blocks->tiles.count);
	}
	return RS_OK;
}

/* So, taken in reverse, a candidate that is still in `from` has nothing above it but its cycle. */
static int try_head(struct judge *judge, struct rs_head head, uint8_t from, uint8_t held,
		    struct rs_heads *heads)
{
	struct rs_addresses *indirect = &judge->verdicts->indirect;

	if (*state_of(judge, head.start) != from)
		return RS_OK;
	*state_of(judge, head.start) = head.state;
	head.held_at = (uint32_t)indirect->count;
	if (flood(judge, &head, IN(from), held, indirect) < 0)
		return judge->err->code;
	head.held_blocks = (uint32_t)indirect->count - head.held_at;
	for (size_t k = head.held_at; k < indirect->count; k++)
		head.held_bytes += rs_blocks_size(&judge->heap->blocks, indirect->at[k]);
	return rs_array_push(heads, head) ? RS_OK : rs_fail_memory(judge->err);
}

static int find_heads(struct judge *judge)
{
	struct rs_verdicts *verdicts = judge->verdicts;
	int status = RS_OK;

	for (size_t i = judge->candidates.count; status == RS_OK && i-- > 0;)
		status = try_head(judge,
				  (struct rs_head){ .start = judge->candidates.at[i],
						    .state = RS_STATE_LEAKED,
						    .counted = i < judge->counted_candidates },
				  SWEPT, RS_STATE_INDIRECT, &verdicts->heads);
	for (size_t i = judge->cycles.count; status == RS_OK && i-- > 0;)
		status = try_head(
			judge,
			(struct rs_head){ .start = judge->cycles.at[i], .state = RS_STATE_GARBAGE },
			COLLECTABLE, RS_STATE_GARBAGE, &verdicts->garbage);
	for (size_t i = 0; i < verdicts->garbage.count; i++) {
		const struct rs_head *head = &verdicts->garbage.at[i];

		verdicts->garbage_blocks += 1 + head->held_blocks;
		verdicts->garbage_bytes +=
			rs_blocks_size(&judge->heap->blocks, head->start) + head->held_bytes;
	}
	return status;
}

/* A leak gives up the blocks that a pardoned one holds too. */
static void drop_pardoned(const struct judge *judge, struct rs_head *head)
{
	uint64_t *indirect = judge->verdicts->indirect.at;
	uint32_t count = 0;

	for (uint32_t i = 0; i < head->held_blocks; i++) {
		uint64_t start = indirect[head->held_at + i];

		if (*state_of(judge, start) == RS_STATE_INDIRECT)
			indirect[head->held_at + count++] = start;
		else
			head->held_bytes -= rs_blocks_size(&judge->heap->blocks, start);
	}
	head->held_blocks = count;
}

static int compare_last_first(const void *left, const void *right)
{
	return rs_compare(((const struct rs_head *)right)->start,
			  ((const struct rs_head *)left)->start);
}

static int pardon(struct judge *judge)
{
	struct rs_verdicts *verdicts = judge->verdicts;
	struct rs_heads *heads = &verdicts->heads;
	size_t kept = 0;

	judge->lost.count = 0;
	if (!rs_counts_pardon(judge->heap, heads))
		return rs_fail_memory(judge->err);
	for (size_t i = 0; i < heads->count; i++) {
		struct rs_head head = heads->at[i];

		if (head.state == RS_STATE_LEAKED) {
			heads->at[kept++] = head;
			continue;
		}
		*state_of(judge, head.start) = RS_STATE_POSSIBLE;
		if (!rs_array_push(&verdicts->pardoned, head.start) ||
		    !rs_array_push(&judge->lost, head.start) ||
		    flood(judge, &head, IN(RS_STATE_INDIRECT), RS_STATE_POSSIBLE, &judge->lost) < 0)
			return rs_fail_memory(judge->err);
	}
	heads->count = kept;
	for (size_t i = 0; i < judge->lost.count; i++)
		verdicts->reasons[rs_blocks_rank(&judge->heap->blocks, judge->lost.at[i])] =
			RS_REASON_COUNTED;
	for (size_t i = 0; i < heads->count; i++)
		drop_pardoned(judge, &heads->at[i]);
	rs_array_sort(heads, compare_last_first);
	return RS_OK;
}

static void reverse(struct rs_head *heads, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		struct rs_head head = heads[i];

		heads[i] = heads[count - 1 - i];
		heads[count - 1 - i] = head;
	}
}

/* Puts the heads, which came in reverse, in order among the possible blocks. In place, since there
 * may be millions. */
static int merge_possible(struct judge *judge)
{
	struct rs_verdicts *verdicts = judge->verdicts;
	struct rs_heads *heads = &verdicts->heads;
	const struct rs_blocks *blocks = &judge->heap->blocks;
	const uint8_t *states = verdicts->states;
	size_t waiting = 0; /* the possible blocks that have no head yet */

	reverse(heads->at, heads->count);
	if (!memchr(states, RS_STATE_POSSIBLE, blocks->count))
		return RS_OK;
	for (size_t rank = 0; rank < blocks->count; rank++)
		waiting += states[rank] == RS_STATE_POSSIBLE;
	if (!rs_array_reserve(heads, heads->count + waiting))
		return rs_fail_memory(judge->err);
	struct rs_head *next = heads->at + (heads->count += waiting);

	for (uint32_t rank = (uint32_t)blocks->count; waiting > 0 && rank-- > 0;) {
		if (states[rank] == RS_STATE_LEAKED) {
			next--;
			*next = *(next - waiting);
		} else if (states[rank] == RS_STATE_POSSIBLE) {
			*--next = (struct rs_head){ .start = rs_blocks_select(blocks, rank),
						    .state = RS_STATE_POSSIBLE,
						    .reason = (uint8_t)rs_verdicts_reason(verdicts,
											  rank) };
			waiting--;
		}
	}
	return RS_OK;
}

int rs_verdicts_reach(struct rs_verdicts *verdicts, struct rs_heap *heap,
		      const struct rs_links *links, const struct rs_sources *sources, size_t jobs,
		      struct rs_progress *progress, struct rs_error *err)
{
	struct judge judge = { .verdicts = verdicts,
			       .heap = heap,
			       .links = links,
			       .jobs = jobs,
			       .progress = progress,
			       .err = err };

	verdicts->states = calloc(heap->blocks.count + 1, 1);
	verdicts->reasons = calloc(heap->blocks.count + 1, 1);
	int status =
		verdicts->states && verdicts->reasons ? mark(&judge, sources) : rs_fail_memory(err);

	if (status == RS_OK && rs_heap_has_counts(heap))
		status = find_counted_candidates(&judge);
	if (status == RS_OK && heap->traced.count > 0)
		status = find_traced_candidates(&judge);
	if (status == RS_OK)
		status = find_candidates(&judge);
	if (status == RS_OK)
		status = find_heads(&judge);
	if (status == RS_OK && rs_heap_has_counts(heap))
		status = pardon(&judge);
	rs_array_free(&judge.lost);
	rs_array_free(&judge.cycles);
	rs_array_free(&judge.candidates);
	return status < 0 ? status : merge_possible(&judge);
}

void rs_verdicts_free(struct rs_verdicts *verdicts)
{
	free(verdicts->states);
	free(verdicts->reasons);
	rs_array_free(&verdicts->heads);
	rs_array_free(&verdicts->indirect);
	rs_array_free(&verdicts->garbage);
	rs_array_free(&verdicts->spared);
	rs_array_free(&verdicts->pardoned);
	*verdicts = (struct rs_verdicts){ 0 };
}
