#include "libheap/graph/links.h"

#include <stdatomic.h>

#include "arch/arch.h"
#include "base/table.h"
#include "base/team.h"
#include "libheap/graph/edges.h"
#include "libheap/graph/ranks.h"
#include "libheap/graph/suspects.h"

enum {
	BATCH = 256
};

/* Those whose slots lie in one tile, in the order of the slots. */
struct edges {
	_Alignas(RS_CACHE_LINE) RS_ARRAY_OF(uint32_t);
	uint32_t of_carried; /* how many belong to the block that began in an earlier tile */
};

struct builder {
	const struct rs_heap *heap;
	struct rs_sieve sieve;
	struct rs_ranks ranks;
	struct rs_suspicion suspicion;
	struct rs_links *links; /* until the end, `first` has the number of each block's edges */
	uint32_t rank_mask;     /* the other bits of an edge are its kind */
	uint64_t most_edges;
	atomic_int status;

	/* Tiles append their edges in turn, so that only those at hand are held twice. */
	struct edges of_member[RS_TEAM_MOST];
	uint64_t count;
	uint64_t capacity;
};

/* A word of a block that may point to another. */
struct pointer {
	uint64_t word;
	const struct rs_tile *tile; /* that it points into */
	const uint64_t *entry;      /* among the ranks */
	uint32_t source;            /* the block's rank */
	uint32_t slot;              /* its offset in its tile */
};

/* Of one tile. */
struct sweep {
	struct builder *builder;
	const struct rs_tile *tile;
	struct edges *edges;
	uint64_t last_pair; /* the source and the target of the last edge */
	struct rs_pieces suspects;
	struct rs_screening screening;
	size_t count;
	struct pointer *batch;
};

/* For a word that is in no block. */
static void suspect_if_past_end(struct sweep *sweep, uint64_t slot, uint64_t word)
{
	if (rs_blocks_find(&sweep->builder->heap->blocks, word - 1) != 0)
		rs_pieces_add(&sweep->suspects, slot);
}

/* False if the word is no pointer of a block. */
static inline bool form_pointer(struct sweep *sweep, uint64_t slot, uint64_t word,
				struct pointer *pointer)
{
	const struct builder *builder = sweep->builder;
	const struct rs_tile *tile = rs_blocks_tile(&builder->heap->blocks, word);
	uint32_t source = rs_tile_rank_at(sweep->tile, slot);

	if (source == RS_NO_RANK || rs_is_opaque(builder->heap, sweep->tile, slot))
		return false;
	if (!tile) {
		suspect_if_past_end(sweep, slot, word);
		return false;
	}
	*pointer = (struct pointer){ word, tile, rs_ranks_entry(&builder->ranks, tile, word),
				     source, (uint32_t)(slot % RS_TILE) };
	rs_prefetch(pointer->entry);
	return true;
}

static void sift(struct sweep *sweep, struct rs_range range, const uint64_t *words)
{
	uint32_t hits[RS_SIEVE_WORDS + RS_SIEVE_SLACK];
	size_t count = rs_kernel_best()->sift(&sweep->builder->sieve, words,
					      rs_range_size(range) / RS_WORD, hits);
	struct pointer *next = sweep->batch + sweep->count;

	for (size_t i = 0; i < count; i++) {
		uint64_t slot = range.start + hits[i] * RS_WORD;

		if (!rs_tile_is_muted(sweep->tile, slot) &&
		    form_pointer(sweep, slot, words[hits[i]], next))
			next++;
	}
	sweep->count = (size_t)(next - sweep->batch);
}

/* For a pointer that the ranks do not know. Gives RS_NO_RANK if it is no edge. */
static uint32_t ask_cells(struct sweep *sweep, const struct pointer *pointer,
			  enum rs_link_kind *kind)
{
	const struct rs_heap *heap = sweep->builder->heap;
	uint64_t slot = sweep->tile->address + pointer->slot;
	uint32_t target = rs_tile_rank_at(pointer->tile, pointer->word);

	if (target == RS_NO_RANK)
		suspect_if_past_end(sweep, slot, pointer->word);
	if (target == RS_NO_RANK || target == pointer->source)
		return RS_NO_RANK;
	enum rs_edge edge = rs_edge_of(heap, pointer->tile, pointer->word, RS_ANY_SLOT);

	*kind = edge == RS_EDGE_START      ? RS_TO_START
		: edge == RS_EDGE_INTERIOR ? RS_TO_INTERIOR
					   : RS_LIKE_LEFTOVER;
	if (edge != RS_EDGE_NONE)
		return target;
	if (rs_edge_of(heap, pointer->tile, pointer->word, slot) == RS_EDGE_NONE)
		return RS_NO_RANK;
	rs_pieces_add(&sweep->suspects, slot);
	return target;
}

static void resolve(struct sweep *sweep)
{
	struct builder *builder = sweep->builder;
	struct edges *edges = sweep->edges;
	const struct pointer *batch = sweep->batch;
	uint32_t targets[BATCH + RS_SIEVE_WORDS];
	size_t count = sweep->count;

	sweep->count = 0;
	if (!rs_array_reserve(edges, edges->count + count + 1)) {
		builder->status = RS_ENOMEM;
		return;
	}
	const uint32_t rank_mask = builder->rank_mask;
	const uint32_t first_rank = sweep->tile->first_rank;
	uint32_t *degrees = builder->links->first;
	uint32_t *next = edges->at + edges->count;
	uint64_t last_pair = sweep->last_pair;

	for (size_t i = 0; i < count; i++) {
		targets[i] = rs_ranks_find(*batch[i].entry, batch[i].tile, batch[i].word);
		if (targets[i] == RS_NO_RANK)
			rs_tile_prefetch_cell(batch[i].tile, batch[i].word);
	}
	for (size_t i = 0; i < count; i++) {
		enum rs_link_kind kind = RS_TO_START;
		uint32_t source = batch[i].source;
		uint32_t target =
			targets[i] != RS_NO_RANK ? targets[i] : ask_cells(sweep, &batch[i], &kind);

		if (target == RS_NO_RANK || target == source)
			continue;
		uint32_t edge = target | ((uint32_t)kind << RS_KIND_SHIFT & ~rank_mask);
		uint64_t pair = (uint64_t)source << 32 | target;

		if (pair == last_pair) {
			next[-1] = edge < next[-1] ? edge : next[-1];
			continue;
		}
		*next++ = edge;
		last_pair = pair;
		++*(source < first_rank ? &edges->of_carried : &degrees[source]);
	}
	edges->count = (size_t)(next - edges->at);
	sweep->last_pair = last_pair;
}

static void add_range(struct sweep *sweep, struct rs_range rest)
{
	const struct builder *builder = sweep->builder;
	struct rs_window window;

	for (struct rs_extent run;
	     rs_memory_next_bytes(&builder->heap->subject->image->memory, &rest, &run, &window);) {
		for (struct rs_range piece = { .start = run.range.start };
		     run.content == RS_PRESENT && piece.start < run.range.end;
		     piece.start = piece.end) {
			const void *words = run.bytes + (piece.start - run.range.start);

			piece.end = rs_min(rs_align_up(piece.start + 1, RS_PIECE), run.range.end);
			sift(sweep, piece, words);
			if (builder->links->suspects)
				rs_screening_take(&sweep->screening, piece, words);
			if (sweep->count >= BATCH)
				resolve(sweep);
		}
	}
}

static void add_tile(struct builder *builder, const struct rs_tile *tile, struct edges *edges)
{
	const struct rs_disguises *disguises = &builder->heap->disguised;
	struct rs_range rest = { tile->address, tile->address + RS_TILE };
	struct pointer batch[BATCH + RS_SIEVE_WORDS];
	struct sweep sweep = { builder,
			       tile,
			       edges,
			       UINT64_MAX,
			       .screening = { .suspicion = &builder->suspicion,
					      .suspects = &sweep.suspects },
			       .batch = batch };

	edges->count = edges->of_carried = 0;
	if (!tile->cells && !tile->carried)
		return;
	for (size_t i = rs_disguises_from(disguises, rest.start);
	     i < disguises->count && disguises->at[i].slot < rest.end; i++) {
		const struct rs_disguised *pointer = &disguises->at[i];
		struct rs_range before = { rest.start, rs_align_down(pointer->slot, RS_WORD) };

		add_range(&sweep, before);
		rest.start = before.end;
		sweep.count +=
			form_pointer(&sweep, pointer->slot, pointer->target, &batch[sweep.count]);
		if (sweep.count >= BATCH)
			resolve(&sweep);
	}
	add_range(&sweep, rest);
	resolve(&sweep);
	rs_screening_end(&sweep.screening);
	if (builder->links->suspects)
		builder->links->suspects[tile->index] = sweep.suspects;
}

static int append(struct builder *builder, const struct rs_tile *tile, const struct edges *edges)
{
	struct rs_links *links = builder->links;
	uint64_t count = builder->count + edges->count;

	if (count > builder->most_edges)
		return RS_ELIMIT;
	if (count > builder->capacity) {
		builder->capacity = count + count / 4;
		if (!rs_table_resize(&links->edges, builder->capacity + RS_LINKS_SLACK,
				     sizeof *links->edges))
			return RS_ENOMEM;
	}
	memcpy(links->edges + builder->count, edges->at, edges->count * sizeof *edges->at);
	builder->count = count;
	if (edges->of_carried > 0)
		links->first[tile->first_rank - 1] += edges->of_carried;
	return RS_OK;
}

static void prepare_tile(void *context, size_t member, size_t index)
{
	struct builder *builder = context;

	add_tile(builder, builder->heap->blocks.tiles.at[index], &builder->of_member[member]);
}

static bool take_tile(void *context, size_t member, size_t index)
{
	struct builder *builder = context;
	const struct edges *edges = &builder->of_member[member];
	int status = edges->count > 0
			     ? append(builder, builder->heap->blocks.tiles.at[index], edges)
			     : RS_OK;

	if (status < 0)
		builder->status = status;
	return builder->status == RS_OK;
}

int rs_links_refuse(struct rs_error *err)
{
	return rs_fail(err, RS_ELIMIT,
		       "the heap has more than %u pointers, which an audit cannot number; "
		       "`rootscan leaks` has no such limit",
		       UINT32_MAX);
}

int rs_links_find(struct rs_links *links, const struct rs_heap *heap, bool with_kinds,
		  uint64_t most_bytes, size_t jobs, struct rs_error *err)
{
	const struct rs_blocks *blocks = &heap->blocks;
	uint64_t most = most_bytes / sizeof *links->edges;
	struct builder builder = { .heap = heap,
				   .sieve = rs_edge_sieve(heap),
				   .links = links,
				   .rank_mask = with_kinds ? RS_RANK_MASK : UINT32_MAX,
				   .most_edges = rs_min(most - blocks->count, UINT32_MAX - 1) };

	if (blocks->count > rs_min(most, builder.rank_mask))
		return rs_links_refuse(err);
	links->first = rs_table_allocate(blocks->count + 1, sizeof *links->first);
	links->edges = rs_table_allocate(RS_LINKS_SLACK, sizeof *links->edges);
	if (with_kinds && rs_suspicion_form(&builder.suspicion, heap))
		links->suspects = rs_table_allocate(blocks->tiles.count, sizeof *links->suspects);
	builder.sieve.span++; /* for a pointer past the end of the last block */
	builder.status = links->first && links->edges && rs_ranks_open(&builder.ranks, blocks, jobs)
				 ? RS_OK
				 : RS_ENOMEM;
	if (builder.status == RS_OK)
		rs_team_relay(jobs, &(struct rs_relay){ prepare_tile, take_tile, &builder,
							blocks->tiles.count });
	rs_ranks_free(&builder.ranks);
	for (size_t i = 0; i < RS_COUNT(builder.of_member); i++)
		rs_array_free(&builder.of_member[i]);
	if (builder.status != RS_OK) {
		rs_links_free(links);
		return builder.status == RS_ELIMIT ? rs_links_refuse(err) : rs_fail_memory(err);
	}
	for (uint32_t rank = 0, total = 0; rank <= blocks->count; rank++) {
		uint32_t degree = links->first[rank];

		links->first[rank] = total;
		total += degree;
	}
	return RS_OK;
}

void rs_links_free(struct rs_links *links)
{
	rs_table_free(&links->first);
	rs_table_free(&links->edges);
	rs_table_free(&links->suspects);
}
