#include "libheap/audit/graph.h"

#include <stdatomic.h>

#include "arch/x86_64/kernel.h"
#include "base/cache.h"
#include "base/table.h"
#include "base/team.h"

/* Those whose slots lie in one tile, in the order of the slots. */
struct edges {
	RS_ARRAY_OF(uint32_t);
	uint32_t last_source;
	uint32_t of_carried; /* how many belong to the block that began in an earlier tile */
};

struct builder {
	const struct rs_heap *heap;
	struct rs_sieve sieve;
	uint32_t *degrees;     /* by rank */
	const uint8_t *opaque; /* likewise */
	struct edges *of_tile;
	atomic_size_t next_tile;
	atomic_bool failed;
};

/* Up to RS_SIEVE_WORDS words of a tile. */
struct piece {
	uint64_t address;
	const uint64_t *words;
	uint32_t hits[RS_SIEVE_WORDS + RS_SIEVE_SLACK];
	size_t hit_count;
};

static void sift(const struct builder *builder, struct piece *piece, size_t count)
{
	const struct rs_cell *cells[RS_SIEVE_WORDS];
	size_t cell_count = 0;

	piece->hit_count =
		rs_kernel_best()->sift(&builder->sieve, piece->words, count, piece->hits);
	for (size_t i = 0; i < piece->hit_count; i++) {
		uint64_t word = piece->words[piece->hits[i]];
		const struct rs_tile *tile = rs_blocks_tile(&builder->heap->blocks, word);

		if (tile && tile->cells)
			cells[cell_count++] = rs_tile_cell(tile, word);
	}
	for (size_t i = 0; i < cell_count; i++)
		rs_prefetch(cells[i]);
}

static void resolve(struct builder *builder, const struct rs_tile *tile, const struct piece *piece,
		    struct edges *edges)
{
	const struct rs_blocks *blocks = &builder->heap->blocks;

	if (!rs_array_reserve(edges, edges->count + piece->hit_count)) {
		builder->failed = true;
		return;
	}
	for (size_t i = 0; i < piece->hit_count; i++) {
		uint64_t from = rs_blocks_find(blocks, piece->address + piece->hits[i] * RS_WORD);
		uint64_t to = from ? rs_blocks_find(blocks, piece->words[piece->hits[i]]) : 0;

		if (to == 0 || to == from)
			continue;
		uint32_t source = rs_blocks_rank(blocks, from);
		uint32_t target = rs_blocks_rank(blocks, to);

		if (builder->opaque[source] || (edges->count > 0 && edges->last_source == source &&
						edges->at[edges->count - 1] == target))
			continue;
		edges->at[edges->count++] = target;
		edges->last_source = source;
		++*(from == tile->carried ? &edges->of_carried : &builder->degrees[source]);
	}
}

static void add_tile(struct builder *builder, size_t index)
{
	const struct rs_tile *tile = builder->heap->blocks.tiles.at[index];
	struct rs_range rest = { tile->address, tile->address + RS_TILE };
	struct edges edges = { 0 };
	struct piece piece;

	for (struct rs_extent run;
	     rs_memory_next(&builder->heap->subject->image->memory, &rest, &run);) {
		size_t words = run.content == RS_PRESENT ? rs_range_size(run.range) / RS_WORD : 0;

		for (size_t done = 0; done < words; done += RS_SIEVE_WORDS) {
			piece.address = run.range.start + done * RS_WORD;
			piece.words = (const uint64_t *)(const void *)run.bytes + done;
			sift(builder, &piece, rs_min(words - done, RS_SIEVE_WORDS));
			resolve(builder, tile, &piece, &edges);
		}
	}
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

	struct rs_range span = rs_blocks_span(blocks);
	struct builder builder = {
		.heap = heap,
		.sieve = { .any_tag = 1, .low = span.start, .span = rs_range_size(span) },
		.degrees = graph->first,
		.opaque = opaque,
		.of_tile = of_tile
	};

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
