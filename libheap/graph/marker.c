#include "libheap/graph/marker.h"

#include "base/cache.h"
#include "base/team.h"
#include "libheap/graph/backlog.h"
#include "libheap/graph/edges.h"

enum {
	BATCH_SPANS = 256,
	BATCH_WORDS = 4 * RS_SIEVE_WORDS, /* a batch ends with the span that passes this */
	BATCH_POINTERS = 512,
	SPANS_AHEAD = 24,
	POINTERS_AHEAD = 48,
	WORTH_SIEVING = 64, /* words */
	LINE_WORDS = RS_CACHE_LINE / RS_WORD,
	PREFETCHED_LINES = 4,
	BATCHES_PER_REPORT = 512,
};

/* Beyond this, a block is worth asking which of its pages exist. */
#define LARGE (64 * RS_KIB)

void rs_marker_free(struct rs_marker *marker)
{
	rs_array_free(&marker->stack);
}

static inline void push(struct rs_marker *marker, uint64_t start, uint64_t size)
{
	if (!rs_array_push(&marker->stack, (struct rs_span){ start, size / RS_WORD }))
		marker->failed = true;
}

/* The start of a span at `address`, where `bytes` is our copy of `base`, or NULL. */
static inline uint64_t place_of(const uint8_t *bytes, uint64_t base, uint64_t address)
{
	return bytes ? (uintptr_t)bytes + (address - base) : address | RS_SPAN_PAGED;
}

/* Pushes the runs of words that are not muted. `range` lies in `tile`, which has pages. */
static void push_unmuted(struct rs_marker *marker, const struct rs_tile *tile,
			 struct rs_range range)
{
	for (; range.start < range.end; range.start = rs_cell_end(range.start)) {
		uint64_t cell =
			place_of(tile->bytes, tile->address, rs_align_down(range.start, RS_CELL));
		uint64_t left = rs_cell_bits(range) & ~rs_tile_overlay(tile, range.start)->muted;

		while (left != 0) {
			uint64_t run = left & ~(left + (left & -left));

			push(marker, cell + (uint64_t)__builtin_ctzll(run) * RS_WORD,
			     (uint64_t)__builtin_popcountll(run) * RS_WORD);
			left ^= run;
		}
	}
}

static inline void push_in_tile(struct rs_marker *marker, const struct rs_tile *tile,
				uint64_t start, uint64_t size)
{
	if (tile->overlay)
		push_unmuted(marker, tile, (struct rs_range){ start, start + size });
	else
		push(marker, place_of(tile->bytes, tile->address, start), size);
}

static void push_run(struct rs_marker *marker, struct rs_extent run)
{
	const struct rs_blocks *blocks = &marker->heap->blocks;

	for (uint64_t at = run.range.start, end; at < run.range.end; at = end) {
		const struct rs_tile *tile = rs_blocks_tile(blocks, at);

		end = blocks->any_overlay ? rs_min(rs_tile_end(at), run.range.end) : run.range.end;
		if (tile && tile->overlay)
			push_unmuted(marker, tile, (struct rs_range){ at, end });
		else
			push(marker, place_of(run.bytes, run.range.start, at), end - at);
	}
}

void rs_marker_add_range(struct rs_marker *marker, struct rs_range range)
{
	for (struct rs_extent run;
	     rs_memory_next(&marker->heap->subject->image->memory, &range, &run);)
		if (run.content == RS_PRESENT)
			push_run(marker, run);
}

static void push_any_block(struct rs_marker *marker, const struct rs_tile *tile, uint64_t start)
{
	uint64_t size = rs_blocks_size(&marker->heap->blocks, start);

	if (rs_is_opaque(marker->heap, tile, start))
		return;
	if (size > LARGE || start + size > rs_tile_end(start))
		rs_marker_add_range(marker, (struct rs_range){ start, start + size });
	else if (rs_mirror_has(marker->heap->mirror, start))
		push_in_tile(marker, tile, start, size);
}

static inline void push_block(struct rs_marker *marker, const struct rs_tile *tile, uint64_t start)
{
	uint64_t size = rs_tile_small_size(tile, start);

	if (marker->spread)
		rs_spread_seed(marker->spread, rs_cell_rank(rs_tile_cell(tile, start), start));
	else if (size != 0 && tile->bytes && !tile->any_opaque)
		push_in_tile(marker, tile, start, size);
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

static void meet_interior(struct rs_marker *marker, const struct rs_tile *met, uint64_t word)
{
	const struct rs_blocks *blocks = &marker->heap->blocks;
	uint64_t start = rs_blocks_find(blocks, word);

	if (start == 0)
		return;
	const struct rs_tile *tile = rs_blocks_tile(blocks, start);
	struct rs_cell *cell = rs_tile_cell(tile, start);
	enum rs_edge edge = is_marked(cell, start)
				    ? RS_EDGE_NONE
				    : rs_edge_of(marker->heap, met, word, RS_ANY_SLOT);

	if (edge == RS_EDGE_NONE)
		return;
	if (marker->interior || edge == RS_EDGE_START) {
		if (claim(marker, cell, start))
			push_block(marker, tile, start);
	} else {
		uint8_t *reason = &marker->reasons[rs_blocks_rank(blocks, start)];

		if (!__atomic_load_n(reason, __ATOMIC_RELAXED))
			__atomic_store_n(reason, RS_REASON_INTERIOR, __ATOMIC_RELAXED);
	}
}

static inline void meet(struct rs_marker *marker, const struct rs_tile *tile, uint64_t word)
{
	if (!rs_tile_has_start(tile, word))
		meet_interior(marker, tile, word);
	else if (claim(marker, rs_tile_cell(tile, word), word))
		push_block(marker, tile, word);
}

void rs_marker_add_word(struct rs_marker *marker, uint64_t word)
{
	const struct rs_tile *tile = rs_blocks_tile(&marker->heap->blocks, word);

	if (tile)
		meet(marker, tile, word);
}

static void meet_all(struct rs_marker *marker, const struct rs_pointer *pointers, size_t count)
{
	for (size_t i = 0; i < count && i < POINTERS_AHEAD; i++)
		rs_tile_prefetch(pointers[i].tile, pointers[i].word);
	for (size_t i = 0; i < count; i++) {
		const struct rs_pointer *ahead = &pointers[rs_min(i + POINTERS_AHEAD, count - 1)];

		rs_tile_prefetch(ahead->tile, ahead->word);
		meet(marker, pointers[i].tile, pointers[i].word);
	}
}

static size_t take_spans(struct rs_span_stack *stack, struct rs_span spans[BATCH_SPANS])
{
	size_t count = 0;

	for (size_t words = 0; count < BATCH_SPANS && stack->count > 0 && words < BATCH_WORDS;) {
		struct rs_span *top = &stack->at[stack->count - 1];
		struct rs_span span = { top->start, rs_min(top->count, RS_SIEVE_WORDS) };

		top->start += span.count * RS_WORD;
		top->count -= span.count;
		stack->count -= top->count == 0;
		words += span.count;
		spans[count++] = span;
	}
	return count;
}

static inline void prefetch_span(struct rs_span span)
{
#pragma GCC unroll 4
	for (size_t line = 0; line < PREFETCHED_LINES; line++)
		rs_prefetch((const uint64_t *)span.start +
			    rs_min(line * LINE_WORDS, span.count - 1));
}

/* Gives the number of words that it has written to `found`. */
static inline size_t sift_span(const struct rs_marker *marker, struct rs_span span, uint64_t *found)
{
	const struct rs_sieve *sieve = &marker->sieve;
	const uint64_t *words = (const uint64_t *)span.start;
	uint32_t hits[RS_SIEVE_WORDS + RS_SIEVE_SLACK];
	const uint64_t low = sieve->low;
	const uint64_t size = sieve->span;
	size_t count = 0;

	/* No word is written over before it has been read. */
	if (span.start & RS_SPAN_PAGED) {
		rs_pager_read(marker->heap->mirror->pager, span.start ^ RS_SPAN_PAGED, found,
			      span.count * RS_WORD);
		words = found;
	}
	if (span.count >= WORTH_SIEVING) {
		count = rs_kernel_best()->sift(sieve, words, span.count, hits);
		for (size_t i = 0; i < count; i++)
			found[i] = words[hits[i]];
		return count;
	}
	for (size_t i = 0; i < span.count; i++) {
		uint64_t word = words[i];

		found[count] = word;
		count += word - low < size;
	}
	return count;
}

static void scan_batch(struct rs_marker *marker, struct rs_backlog *backlog)
{
	struct rs_span spans[BATCH_SPANS];
	uint64_t words[BATCH_WORDS + RS_SIEVE_WORDS];
	struct rs_pointer rest[BATCH_WORDS + RS_SIEVE_WORDS];
	size_t span_count = take_spans(&marker->stack, spans);
	size_t word_count = 0;
	size_t rest_count = 0;

	for (size_t i = 0; i < span_count && i < SPANS_AHEAD; i++)
		prefetch_span(spans[i]);
	for (size_t i = 0; i < span_count; i++) {
		prefetch_span(spans[rs_min(i + SPANS_AHEAD, span_count - 1)]);
		word_count += sift_span(marker, spans[i], words + word_count);
	}
	for (size_t i = 0; i < word_count; i++) {
		struct rs_pointer pointer = { words[i],
					      rs_blocks_tile(&marker->heap->blocks, words[i]), 0 };

		if (pointer.tile && (pointer.tile->hollow || !rs_backlog_put(backlog, pointer)))
			rest[rest_count++] = pointer;
	}
	meet_all(marker, rest, rest_count);
}

struct crew {
	struct rs_marker model;
	size_t size;
	atomic_bool failed;
	_Alignas(RS_CACHE_LINE) struct rs_span_exchange exchange;
	_Alignas(RS_CACHE_LINE) atomic_uint_least64_t marked;
};

static void report(struct crew *crew, struct rs_marker *marker)
{
	uint64_t marked = atomic_fetch_add(&crew->marked, marker->marked) + marker->marked;

	marker->marked = 0;
	rs_progress_report(marker->progress, "marking", marked, marker->heap->blocks.count);
}

static void drain(struct crew *crew, struct rs_marker *marker, struct rs_backlog *backlog)
{
	struct rs_pointer pointers[BATCH_POINTERS];

	for (size_t round = 0; !marker->failed && marker->stack.count + backlog->count > 0;
	     round++) {
		while (marker->stack.count < BATCH_SPANS && backlog->count > 0)
			meet_all(marker, pointers,
				 rs_backlog_take(backlog, pointers, BATCH_POINTERS));
		if (rs_span_exchange_wants(&crew->exchange))
			rs_span_exchange_offer(&crew->exchange, &marker->stack);
		scan_batch(marker, backlog);
		if (round % BATCHES_PER_REPORT == 0)
			report(crew, marker);
	}
	marker->stack.count = 0;
}

static void mark_as_member(void *context, size_t member)
{
	struct crew *crew = context;
	RS_CLEANUP(rs_marker_free) struct rs_marker marker = crew->model;
	RS_CLEANUP(rs_backlog_close) struct rs_backlog backlog;

	marker.failed = !rs_backlog_open(&backlog, &marker.heap->blocks, crew->size);
	marker.progress = member == 0 ? marker.progress : NULL;
	while (rs_span_exchange_take(&crew->exchange, &marker.stack)) {
		drain(crew, &marker, &backlog);
		rs_span_exchange_done(&crew->exchange);
	}
	crew->marked += marker.marked;
	if (marker.failed)
		crew->failed = true;
}

int rs_marker_run(struct rs_marker *marker, size_t jobs, struct rs_error *err)
{
	struct crew crew = { .size = rs_max(jobs, 1), .marked = marker->marked };

	crew.model = (struct rs_marker){ .heap = marker->heap,
					 .progress = marker->progress,
					 .interior = marker->interior,
					 .reasons = marker->reasons,
					 .spread = marker->spread,
					 .sieve = rs_edge_sieve(marker->heap),
					 .shared = jobs > 1 };
	rs_span_exchange_open(&crew.exchange, &marker->stack);
	rs_team_run(crew.exchange.offered.count > 0 ? jobs : 1, mark_as_member, &crew);
	rs_span_exchange_close(&crew.exchange);
	marker->marked = crew.marked;
	if (marker->spread)
		rs_spread_run(marker->spread, &marker->heap->blocks, marker->interior,
			      marker->reasons);
	return marker->failed || crew.failed ? rs_fail_memory(err) : RS_OK;
}
