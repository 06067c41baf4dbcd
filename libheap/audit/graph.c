#include "libheap/audit/graph.h"

#include <stdatomic.h>

#include "base/table.h"
#include "base/team.h"
#include "libheap/references.h"

enum {
	BATCH = 256
};

struct edges {
	RS_ARRAY_OF(uint32_t);
};

struct builder {
	const struct rs_heap *heap;
	struct rs_range span;  /* of all blocks */
	uint32_t *degrees;     /* by rank */
	const uint8_t *opaque; /* likewise */
	struct edges *of_tile;
	atomic_size_t next_tile;
	atomic_bool failed;
};

/* Pointers whose cells are on their way into the cache. */
struct pending {
	uint64_t words[BATCH];
	uint32_t sources[BATCH];
	size_t count;
};

static void resolve(struct builder *builder, struct pending *pending, struct edges *edges)
{
	const struct rs_blocks *blocks = &builder->heap->blocks;

	if (!rs_array_reserve(edges, edges->count + BATCH)) {
		builder->failed = true;
		pending->count = 0;
	}
	for (size_t i = 0; i < pending->count; i++) {
		uint64_t start = rs_blocks_find(blocks, pending->words[i]);
		uint32_t source = pending->sources[i];
		uint32_t target = start ? rs_blocks_rank(blocks, start) : source;

		if (target == source ||
		    (builder->degrees[source] > 0 && edges->at[edges->count - 1] == target))
			continue;
		edges->at[edges->count++] = target;
		builder->degrees[source]++;
	}
	pending->count = 0;
}

static void add_tile(struct builder *builder, size_t index)
{
	const struct rs_blocks *blocks = &builder->heap->blocks;
	struct rs_block_walk walk = { .blocks = blocks, .tile = index, .one_tile = true };
	uint32_t rank = blocks->tiles.at[index]->first_rank;
	const struct rs_range span = builder->span;
	struct pending pending;

	pending.count = 0;
	for (uint64_t start; (start = rs_block_walk_next(&walk)) != 0; rank++) {
		struct rs_word_walk words = rs_references_of(builder->heap, start).words;

		while (!builder->opaque[rank] && rs_word_walk_next(&words)) {
			const struct rs_tile *tile = words.word - span.start < span.end - span.start
							     ? rs_blocks_tile(blocks, words.word)
							     : NULL;

			if (!tile)
				continue;
			if (tile->cells)
				__builtin_prefetch(rs_tile_cell(tile, words.word));
			pending.words[pending.count] = words.word;
			pending.sources[pending.count++] = rank;
			if (pending.count == BATCH)
				resolve(builder, &pending, &builder->of_tile[index]);
		}
	}
	resolve(builder, &pending, &builder->of_tile[index]);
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
		   const struct rs_sources *sources, const struct rs_owners *owners, size_t jobs,
		   struct rs_error *err)
{
	const struct rs_blocks *blocks = &heap->blocks;
	RS_AUTO_FREE uint8_t *opaque = calloc(blocks->count + 1, 1);
	RS_AUTO_FREE struct edges *of_tile = calloc(blocks->tiles.count + 1, sizeof *of_tile);

	graph->nodes = (uint32_t)(blocks->count + owners->count);
	graph->first = rs_table_allocate((size_t)graph->nodes + 1, sizeof *graph->first);
	if (!opaque || !of_tile || !graph->first)
		return rs_fail_memory(err);
	for (size_t i = 0; i < sources->opaque.count; i++)
		opaque[rs_blocks_rank(blocks, sources->opaque.at[i])] = 1;

	struct builder builder = { .heap = heap,
				   .span = rs_blocks_span(blocks),
				   .degrees = graph->first,
				   .opaque = opaque,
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
}
