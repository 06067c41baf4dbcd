#include "libheap/graph/links.h"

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
	_Alignas(RS_CACHE_LINE) RS_ARRAY_OF(uint32_t);
	uint32_t last_source;
	uint32_t of_carried; /* how many belong to the block that began in an earlier tile */
};

struct builder {
	const struct rs_heap *heap;
	struct rs_sieve sieve;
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

/* False if the pointer is no edge. */
static inline bool find_kind(const struct rs_heap *heap, const struct rs_tile *tile,
			     const struct pointer *pointer, enum rs_link_kind *kind)
{
	enum rs_edge edge = rs_edge_of(heap, pointer->tile, pointer->word, RS_ANY_SLOT);

	*kind = edge == RS_EDGE_START      ? RS_TO_START
		: edge == RS_EDGE_INTERIOR ? RS_TO_INTERIOR
					   : RS_LIKE_LEFTOVER;
	return edge != RS_EDGE_NONE || rs_edge_of(heap, pointer->tile, pointer->word,
						  tile->address + pointer->slot) != RS_EDGE_NONE;
}

static void resolve(struct builder *builder, const struct rs_tile *tile, struct batch *batch,
		    struct edges *edges)
{
	size_t count = batch->count;

	batch->count = 0;
	if (!rs_array_reserve(edges, edges->count + count + 1)) {
		builder->status = RS_ENOMEM;
		return;
	}
	const uint32_t rank_mask = builder->rank_mask;
	uint32_t *degrees = builder->links->first;
	uint32_t *next = edges->at + edges->count;
	uint32_t last_source = edges->last_source;

	for (size_t i = 0; i < count && i < AHEAD; i++)
		rs_tile_prefetch_cell(batch->at[i].tile, batch->at[i].word);
	for (size_t i = 0; i < count; i++) {
		const struct pointer *ahead = &batch->at[rs_min(i + AHEAD, count - 1)];
		const struct pointer *pointer = &batch->at[i];
		uint32_t target = rs_tile_rank_at(pointer->tile, pointer->word);
		enum rs_link_kind kind;

		rs_tile_prefetch_cell(ahead->tile, ahead->word);
		if (target == RS_NO_RANK || target == pointer->source ||
		    !find_kind(builder->heap, tile, pointer, &kind))
			continue;
		uint32_t edge = target | ((uint32_t)kind << RS_KIND_SHIFT & ~rank_mask);

		if (last_source == pointer->source && (next[-1] & rank_mask) == target) {
			next[-1] = edge < next[-1] ? edge : next[-1];
			continue;
		}
		*next++ = edge;
		last_source = pointer->source;
		++*(last_source < tile->first_rank ? &edges->of_carried : &degrees[last_source]);
	}
	edges->count = (size_t)(next - edges->at);
	edges->last_source = last_source;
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

static void add_tile(struct builder *builder, const struct rs_tile *tile, struct edges *edges)
{
	const struct rs_disguises *disguises = &builder->heap->disguised;
	struct rs_range rest = { tile->address, tile->address + RS_TILE };
	struct batch batch;

	edges->count = edges->of_carried = 0;
	edges->last_source = RS_NO_RANK;
	if (!tile->cells && !tile->carried)
		return;
	batch.count = 0;
	for (size_t i = rs_disguises_from(disguises, rest.start);
	     i < disguises->count && disguises->at[i].slot < rest.end; i++) {
		struct rs_range before = { rest.start,
					   rs_align_down(disguises->at[i].slot, RS_WORD) };

		add_range(builder, tile, before, &batch, edges);
		rest.start = before.end;
		add_pointer(builder, tile, disguises->at[i].slot, disguises->at[i].target, &batch);
		if (batch.count >= BATCH)
			resolve(builder, tile, &batch, edges);
	}
	add_range(builder, tile, rest, &batch, edges);
	resolve(builder, tile, &batch, edges);
}

static int append(struct builder *builder, const struct rs_tile *tile, const struct edges *edges)
{
	struct rs_links *links = builder->links;
	uint64_t count = builder->count + edges->count;

	if (count > builder->most_edges)
		return RS_ELIMIT;
	if (count > builder->capacity) {
		builder->capacity = count + count / 4;
		if (!rs_table_resize(&links->edges, builder->capacity, sizeof *links->edges))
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
	links->edges = rs_table_allocate(0, sizeof *links->edges);
	builder.status = links->first && links->edges ? RS_OK : RS_ENOMEM;
	if (builder.status == RS_OK)
		rs_team_relay(jobs, &(struct rs_relay){ prepare_tile, take_tile, &builder,
							blocks->tiles.count });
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
}
