#include "libheap/marker.h"

#include "base/cache.h"
#include "base/team.h"

enum {
	BATCH_SPANS = 32,
	BATCH_WORDS = 2 * RS_SIEVE_WORDS,
	WORTH_SIEVING = 64, /* words */
	LINE_WORDS = 8,
	PREFETCHED_LINES = 4,
	BATCHES_PER_REPORT = 4096,
};

/* Beyond this, a block is worth asking which of its pages exist. */
#define LARGE (64 * RS_KIB)

void rs_marker_init(struct rs_marker *marker, const struct rs_heap *heap, uint8_t *touched_flags)
{
	struct rs_range span = rs_blocks_span(&heap->blocks);

	*marker = (struct rs_marker){
		.heap = heap,
		.sieve = { .any_tag = 1, .low = span.start, .span = rs_range_size(span) }
	};
	marker->touched_flags = touched_flags;
}

void rs_marker_free(struct rs_marker *marker)
{
	rs_array_free(&marker->stack);
	rs_array_free(&marker->touched);
}

static inline void push(struct rs_marker *marker, const uint8_t *bytes, uint64_t size)
{
	if (!rs_array_push(&marker->stack, (struct rs_span){ (const void *)bytes, size / RS_WORD }))
		marker->failed = true;
}

void rs_marker_add_range(struct rs_marker *marker, struct rs_range range)
{
	for (struct rs_extent run;
	     rs_memory_next(&marker->heap->subject->image->memory, &range, &run);)
		if (run.content == RS_PRESENT)
			push(marker, run.bytes, rs_range_size(run.range));
}

static void push_any_block(struct rs_marker *marker, const struct rs_tile *tile, uint64_t start)
{
	uint64_t size = rs_blocks_size(&marker->heap->blocks, start);

	if (size > LARGE || start + size > rs_tile_end(start))
		rs_marker_add_range(marker, (struct rs_range){ start, start + size });
	else if (tile->bytes)
		push(marker, tile->bytes + start % RS_TILE, size);
}

static inline void push_block(struct rs_marker *marker, const struct rs_tile *tile,
			      const struct rs_cell *cell, uint64_t start)
{
	uint64_t shift = start / RS_WORD % 64;

	if (!tile->bytes || start % RS_TILE >= RS_TILE - RS_CELL) {
		push_any_block(marker, tile, start);
		return;
	}
	/* Where blocks end, among the 64 words that follow the start. */
	uint64_t ends = (cell[0].starts | ~cell[0].inside) >> shift >> 1 |
			(cell[1].starts | ~cell[1].inside) << (63 - shift);

	if (ends != 0)
		push(marker, tile->bytes + start % RS_TILE,
		     ((uint64_t)__builtin_ctzll(ends) + 1) * RS_WORD);
	else
		push_any_block(marker, tile, start);
}

static inline bool is_marked(const struct rs_cell *cell, uint64_t start)
{
	return __atomic_load_n(&cell->marks, __ATOMIC_RELAXED) & rs_cell_bit(start);
}

static inline bool claim(struct rs_marker *marker, struct rs_cell *cell, uint64_t start)
{
	uint64_t bit = rs_cell_bit(start);

	if (is_marked(cell, start))
		return false;
	if (!marker->shared)
		cell->marks |= bit;
	else if (__atomic_fetch_or(&cell->marks, bit, __ATOMIC_RELAXED) & bit)
		return false;
	marker->marked++;
	return true;
}

/* Whether `word` is `start` rounded up to a power of two, in a block that may be padded so. */
static bool follows_padding(const struct rs_heap *heap, uint64_t start, uint64_t word)
{
	return heap->padded.count > 0 && word - start < (word & -word) &&
	       rs_ranges_hold(&heap->padded, start);
}

static void meet_interior(struct rs_marker *marker, uint64_t word)
{
	const struct rs_blocks *blocks = &marker->heap->blocks;
	uint64_t start = rs_blocks_find(blocks, word);

	if (start == 0)
		return;
	const struct rs_tile *tile = rs_blocks_tile(blocks, start);
	struct rs_cell *cell = rs_tile_cell(tile, start);

	if (marker->interior || follows_padding(marker->heap, start, word)) {
		if (claim(marker, cell, start))
			push_block(marker, tile, cell, start);
	} else if (!is_marked(cell, start)) {
		uint8_t *flag = &marker->touched_flags[rs_blocks_rank(blocks, start)];

		if (__atomic_load_n(flag, __ATOMIC_RELAXED))
			return;
		__atomic_store_n(flag, 1, __ATOMIC_RELAXED);
		marker->failed |= !rs_array_push(&marker->touched, start);
	}
}

static inline void meet(struct rs_marker *marker, const struct rs_tile *tile, uint64_t word)
{
	struct rs_cell *cell = tile->cells ? rs_tile_cell(tile, word) : NULL;

	if (!cell || word % RS_WORD != 0 || !(cell->starts & rs_cell_bit(word)))
		meet_interior(marker, word);
	else if (claim(marker, cell, word))
		push_block(marker, tile, cell, word);
}

void rs_marker_add_word(struct rs_marker *marker, uint64_t word)
{
	const struct rs_tile *tile = rs_blocks_tile(&marker->heap->blocks, word);

	if (tile)
		meet(marker, tile, word);
}

void rs_marker_add_opaque(struct rs_marker *marker, uint64_t start)
{
	claim(marker, rs_blocks_cell(&marker->heap->blocks, start), start);
}

struct spans {
	struct rs_span at[BATCH_SPANS];
	size_t count;
};

struct pointers {
	uint64_t words[BATCH_WORDS];
	const struct rs_tile *tiles[BATCH_WORDS];
	size_t count;
};

static void take_spans(struct rs_marker *marker, struct spans *spans)
{
	size_t words = 0;

	for (spans->count = 0;
	     spans->count < BATCH_SPANS && marker->stack.count > 0 && words < RS_SIEVE_WORDS;) {
		struct rs_span *top = &marker->stack.at[marker->stack.count - 1];
		struct rs_span span = { top->words, rs_min(top->count, RS_SIEVE_WORDS) };

		top->words += span.count;
		top->count -= span.count;
		marker->stack.count -= top->count == 0;
		words += span.count;
		spans->at[spans->count++] = span;
	}
	for (size_t i = 0; i < spans->count; i++)
		for (size_t line = 0; line < PREFETCHED_LINES; line++)
			rs_touch(spans->at[i].words +
				 rs_min(line * LINE_WORDS, spans->at[i].count - 1));
}

static void find_pointers(const struct rs_marker *marker, const struct spans *spans,
			  struct pointers *found)
{
	const struct rs_sieve sieve = marker->sieve;
	uint32_t hits[RS_SIEVE_WORDS + RS_SIEVE_SLACK];
	size_t count = 0;

	for (const struct rs_span *span = spans->at; span < spans->at + spans->count; span++) {
		size_t hit_count =
			span->count >= WORTH_SIEVING
				? rs_kernel_best()->sift(&sieve, span->words, span->count, hits)
				: 0;

		for (size_t i = 0; i < hit_count; i++)
			found->words[count++] = span->words[hits[i]];
		for (size_t i = 0; span->count < WORTH_SIEVING && i < span->count; i++) {
			found->words[count] = span->words[i];
			count += span->words[i] - sieve.low < sieve.span;
		}
	}
	found->count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct rs_tile *tile = rs_blocks_tile(&marker->heap->blocks, found->words[i]);

		found->words[found->count] = found->words[i];
		found->tiles[found->count] = tile;
		found->count += tile != NULL;
	}
	for (size_t i = 0; i < found->count; i++)
		if (found->tiles[i]->cells) {
			rs_touch(rs_tile_cell(found->tiles[i], found->words[i]));
			rs_touch(rs_tile_cell(found->tiles[i], found->words[i] + RS_CELL));
		}
}

struct crew {
	struct rs_marker *leader; /* its counts and lists are guarded by the exchange's lock */
	struct rs_marker model;
	_Alignas(64) struct rs_span_exchange exchange;
	_Alignas(64) atomic_uint_least64_t marked;
};

static void report(struct crew *crew, struct rs_marker *marker)
{
	uint64_t marked = atomic_fetch_add(&crew->marked, marker->marked) + marker->marked;

	marker->marked = 0;
	rs_progress_report(marker->progress, "marking", marked, marker->heap->blocks.count);
}

static void drain(struct crew *crew, struct rs_marker *marker)
{
	struct spans spans[2];
	struct pointers pointers[2];

	spans[0].count = pointers[0].count = 0;
	/* Each stage works on what the one before it asked the cache for a round earlier. */
	for (size_t round = 0; !marker->failed; round++) {
		size_t old = round % 2;

		if (marker->stack.count + spans[old].count + pointers[old].count == 0)
			break;
		take_spans(marker, &spans[1 - old]);
		if (rs_span_exchange_wants(&crew->exchange))
			rs_span_exchange_offer(&crew->exchange, &marker->stack);
		find_pointers(marker, &spans[old], &pointers[1 - old]);
		for (size_t i = 0; i < pointers[old].count; i++)
			meet(marker, pointers[old].tiles[i], pointers[old].words[i]);
		if (round % BATCHES_PER_REPORT == 0)
			report(crew, marker);
	}
	marker->stack.count = 0;
}

static void mark_as_member(void *context, size_t member)
{
	struct crew *crew = context;
	struct rs_marker *leader = crew->leader;
	RS_CLEANUP(rs_marker_free) struct rs_marker marker = crew->model;

	marker.progress = member == 0 ? marker.progress : NULL;
	while (rs_span_exchange_take(&crew->exchange, &marker.stack)) {
		drain(crew, &marker);
		rs_span_exchange_done(&crew->exchange);
	}
	pthread_mutex_lock(&crew->exchange.lock);
	crew->marked += marker.marked;
	leader->failed |= marker.failed;
	for (size_t i = 0; i < marker.touched.count; i++)
		leader->failed |= !rs_array_push(&leader->touched, marker.touched.at[i]);
	pthread_mutex_unlock(&crew->exchange.lock);
}

int rs_marker_run(struct rs_marker *marker, size_t jobs, struct rs_error *err)
{
	struct crew crew = { .leader = marker, .marked = marker->marked };

	rs_marker_init(&crew.model, marker->heap, marker->touched_flags);
	crew.model.progress = marker->progress;
	crew.model.interior = marker->interior;
	crew.model.shared = jobs > 1;
	rs_span_exchange_open(&crew.exchange, &marker->stack);
	rs_team_run(crew.exchange.offered.count > 0 ? jobs : 1, mark_as_member, &crew);
	rs_span_exchange_close(&crew.exchange);
	marker->marked = crew.marked;
	return marker->failed ? rs_fail_memory(err) : RS_OK;
}
