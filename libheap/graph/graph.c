#include "libheap/graph/graph.h"

#include <stdatomic.h>

#include "arch/arch.h"
#include "base/table.h"
#include "base/team.h"
#include "libheap/graph/edges.h"

enum {
	BATCH = 1024,
	AHEAD = 32
};

#define PIECE (RS_SIEVE_WORDS * RS_WORD)

/* Those whose slots lie in one tile, in the order of the slots. */
struct edges {
	RS_ARRAY_OF(uint32_t);
	uint32_t last_source;
	uint32_t of_carried; /* how many belong to the block that began in an earlier tile */
};

struct builder {
	const struct rs_heap *heap;
	struct rs_sieve sieve;
	uint32_t *degrees; /* by rank */
	struct edges *of_tile;
	atomic_size_t next_tile;
	atomic_bool failed;
};

/* A word of a block that may point to another. */
struct pointer {
	uint64_t word;
	const struct rs_tile *tile; /* that it points into */
	uint32_t source;            /* the block's rank */
	uint32_t slot;              /* its offset in its tile */
};

struct batch {
	struct pointer at[BATCH + RS_SIEVE_WORDS];
	size_t count;
};

static inline void add_pointer(const struct builder *builder, const struct rs_tile *tile,
			       uint64_t slot, uint64_t word, struct batch *batch)
{
	struct pointer pointer = { word, rs_blocks_tile(&builder->heap->blocks, word),
				   rs_tile_rank_at(tile, slot), (uint32_t)(slot % RS_TILE) };

	if (pointer.tile && pointer.source != RS_NO_RANK &&
	    !rs_is_opaque(builder->heap, tile, slot))
		batch->at[batch->count++] = pointer;
}

static void sift(const struct builder *builder, const struct rs_tile *tile, struct rs_range range,
		 const uint64_t *words, struct batch *batch)
{
	uint32_t hits[RS_SIEVE_WORDS + RS_SIEVE_SLACK];
	size_t count = rs_kernel_best()->sift(&builder->sieve, words,
					      rs_range_size(range) / RS_WORD, hits);

	for (size_t i = 0; i < count; i++)
		if (!rs_tile_is_muted(tile, range.start + hits[i] * RS_WORD))
			add_pointer(builder, tile, range.start + hits[i] * RS_WORD, words[hits[i]],
				    batch);
}

static void resolve(struct builder *builder, const struct rs_tile *tile, struct batch *batch,
		    struct edges *edges)
{
	size_t count = batch->count;

	batch->count = 0;
	if (!rs_array_reserve(edges, edges->count + count)) {
		builder->failed = true;
		return;
	}
	for (size_t i = 0; i < count && i < AHEAD; i++)
		rs_tile_prefetch_cell(batch->at[i].tile, batch->at[i].word);
	for (size_t i = 0; i < count; i++) {
		const struct pointer *ahead = &batch->at[rs_min(i + AHEAD, count - 1)];
		const struct pointer *pointer = &batch->at[i];
		uint32_t target = rs_tile_rank_at(pointer->tile, pointer->word);

		rs_tile_prefetch_cell(ahead->tile, ahead->word);
		if (target == RS_NO_RANK || target == pointer->source ||
		    (edges->count > 0 && edges->last_source == pointer->source &&
		     edges->at[edges->count - 1] == target) ||
		    rs_edge_of(builder->heap, pointer->tile, pointer->word,
			       tile->address + pointer->slot) == RS_EDGE_NONE)
			continue;
		edges->at[edges->count++] = target;
		edges->last_source = pointer->source;
		++*(pointer->source < tile->first_rank ? &edges->of_carried
						       : &builder->degrees[pointer->source]);
	}
}

static void add_range(struct builder *builder, const struct rs_tile *tile, struct rs_range rest,
		      struct batch *batch, struct edges *edges)
{
	struct rs_window window;

	for (struct rs_extent run;
	     rs_memory_next_bytes(&builder->heap->subject->image->memory, &rest, &run, &window);) {
		for (uint64_t at = run.range.start; run.content == RS_PRESENT && at < run.range.end;
		     at += PIECE) {
			sift(builder, tile,
			     (struct rs_range){ at, rs_min(at + PIECE, run.range.end) },
			     (const void *)(run.bytes + (at - run.range.start)), batch);
			if (batch->count >= BATCH)
				resolve(builder, tile, batch, edges);
		}
	}
}

static void add_tile(struct builder *builder, size_t index)
{
	const struct rs_disguises *disguises = &builder->heap->disguised;
	const struct rs_tile *tile = builder->heap->blocks.tiles.at[index];
	struct rs_range rest = { tile->address, tile->address + RS_TILE };
	struct edges edges = { 0 };
	struct batch batch;

	if (!tile->cells && !tile->carried)
		return;
	batch.count = 0;
	for (size_t i = rs_disguises_from(disguises, rest.start);
	     i < disguises->count && disguises->at[i].slot < rest.end; i++) {
		struct rs_range before = { rest.start,
					   rs_align_down(disguises->at[i].slot, RS_WORD) };

		add_range(builder, tile, before, &batch, &edges);
		rest.start = before.end;
		add_pointer(builder, tile, disguises->at[i].slot, disguises->at[i].target, &batch);
		if (batch.count >= BATCH)
			resolve(builder, tile, &batch, &edges);
	}
	add_range(builder, tile, rest, &batch, &edges);
	resolve(builder, tile, &batch, &edges);
	builder->of_tile[index] = edges;
}

static void add_tiles(void *context, size_t member)
{
	struct builder *builder = context;

	(void)member;
	for (size_t index; (index = builder->next_tile++) < builder->heap->blocks.tiles.count;)
		add_tile(builder, index);
}

static int join_edges(struct rs_digraph *graph, const struct builder *builder,
		      const struct rs_owners *owners, struct rs_error *err)
{
	const struct rs_blocks *blocks = &builder->heap->blocks;
	uint64_t total = 0;

	for (size_t i = 0; i < blocks->tiles.count; i++)
		if (builder->of_tile[i].of_carried > 0)
			graph->first[rs_blocks_rank(blocks, blocks->tiles.at[i]->carried)] +=
				builder->of_tile[i].of_carried;
	for (size_t i = 0; i < owners->count; i++)
		graph->first[blocks->count + i] = (uint32_t)owners->at[i].count;
	for (uint32_t node = 0; node <= graph->nodes; node++) {
		uint32_t degree = graph->first[node];

		graph->first[node] = (uint32_t)total;
		total += degree;
	}
	if (total >= UINT32_MAX || owners->owned.count >= UINT32_MAX)
		return rs_fail(err, RS_ELIMIT,
			       "the heap has more than %u pointers, which an audit cannot number; "
			       "`rootscan leaks` has no such limit",
			       UINT32_MAX);
	uint32_t *edge = graph->edges = rs_table_allocate(total + 1, sizeof *edge);

	if (!edge)
		return rs_fail_memory(err);
	for (size_t i = 0; i < blocks->tiles.count; i++)
		if (builder->of_tile[i].count > 0)
			edge = mempcpy(edge, builder->of_tile[i].at,
				       builder->of_tile[i].count * sizeof *edge);
	for (size_t i = 0; i < owners->owned.count; i++)
		*edge++ = rs_blocks_rank(blocks, owners->owned.at[i].start);
	return RS_OK;
}

int rs_graph_build(struct rs_digraph *graph, const struct rs_heap *heap,
		   const struct rs_owners *owners, size_t jobs, struct rs_error *err)
{
	const struct rs_blocks *blocks = &heap->blocks;
	RS_AUTO_FREE struct edges *of_tile = calloc(blocks->tiles.count + 1, sizeof *of_tile);

	graph->nodes = (uint32_t)(blocks->count + owners->count);
	graph->first = rs_table_allocate((size_t)graph->nodes + 1, sizeof *graph->first);
	if (!of_tile || !graph->first)
		return rs_fail_memory(err);
	struct builder builder = { .heap = heap,
				   .sieve = rs_edge_sieve(heap),
				   .degrees = graph->first,
				   .of_tile = of_tile };

	rs_team_run(rs_min(jobs, blocks->tiles.count), add_tiles, &builder);
	int status =
		builder.failed ? rs_fail_memory(err) : join_edges(graph, &builder, owners, err);

	for (size_t i = 0; i < blocks->tiles.count; i++)
		rs_array_free(&of_tile[i]);
	return status;
}

void rs_graph_free(struct rs_digraph *graph)
{
	rs_table_free(&graph->first);
	rs_table_free(&graph->edges);
	rs_table_free(&graph->has_weak);
	rs_table_free(&graph->anchored);
	rs_array_free(&graph->weak);
}
