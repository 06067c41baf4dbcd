/* The records of the heap profiler: one for each thread (prof_tdata_t), for each backtrace
 * (prof_gctx_t) and for each pair of these (prof_tctx_t). They are blocks of the heap, and what was
 * there before stays in their unused parts. So they are taken out, and what they need is held. */
#include "libheap/allocators/jemalloc/jemalloc.h"
#include "libheap/words.h"

/* ckh_t, a hash table. Each cell has a backtrace and a record. */
#define TABLE_BUCKETS_AT                                                         \
	UINT64_C(16) /* the logarithms of their least number and of their number \
		      */
#define TABLE_FUNCTIONS_AT UINT64_C(24)
#define TABLE_CELLS_AT UINT64_C(40)
#define BUCKET_SIZE UINT64_C(64)
#define CELL_SIZE UINT64_C(16)

#define BACKTRACE_SIZE UINT64_C(16)       /* it points to its frames, which follow it */
#define BACKTRACE_PAIRS_AT UINT64_C(16)   /* in its record: the root of a tree */
#define LATEST_BACKTRACE_AT UINT64_C(104) /* in its record */
#define PAIR_LINKS_AFTER UINT64_C(16)     /* from its pointer to the backtrace's record */

/* A thread's links in a tree come before its table. */
#define THREAD_NAME_AT UINT64_C(24)
#define THREAD_TABLE_AT UINT64_C(64)
#define THREAD_TABLE_AT_5_3_1 UINT64_C(48)
#define THREAD_LINKS_BEFORE UINT64_C(24)

static bool is_function_at(const struct jemalloc *jemalloc, uint64_t address)
{
	uint64_t word = rs_heap_word(jemalloc->heap, address);

	return rs_range_holds(jemalloc->module->range, word) &&
	       !rs_range_holds(jemalloc->module->data, word);
}

/* The cells of the table at `table`; empty if there is none. */
static struct rs_range cells_of(const struct jemalloc *jemalloc, uint64_t table)
{
	const struct rs_heap *heap = jemalloc->heap;

	if (!is_function_at(jemalloc, table + TABLE_FUNCTIONS_AT) ||
	    !is_function_at(jemalloc, table + TABLE_FUNCTIONS_AT + RS_WORD))
		return (struct rs_range){ 0 };
	struct rs_range cells =
		rs_blocks_range(&heap->blocks, rs_heap_word(heap, table + TABLE_CELLS_AT));
	uint64_t shift = rs_heap_word(heap, table + TABLE_BUCKETS_AT) >> 32;
	uint64_t least_shift = (uint32_t)rs_heap_word(heap, table + TABLE_BUCKETS_AT);

	if (least_shift == 0 || shift < least_shift || shift >= 32 ||
	    rs_range_size(cells) != BUCKET_SIZE << shift)
		return (struct rs_range){ 0 };
	for (uint64_t at = cells.start; at < cells.end; at += CELL_SIZE) {
		uint64_t backtrace = rs_heap_word(heap, at);

		if (backtrace != 0 && rs_heap_word(heap, backtrace) != backtrace + BACKTRACE_SIZE)
			return (struct rs_range){ 0 };
	}
	return cells;
}

static int take_out(struct rs_heap *heap, struct rs_range block)
{
	return rs_blocks_remove(&heap->blocks, block.start) != 0
		       ? rs_heap_claim_metadata(heap, block)
		       : RS_OK;
}

/* A link has its node's colour in the lowest bit. */
static uint64_t child_at(const struct rs_heap *heap, uint64_t links, uint64_t side)
{
	return rs_align_down(rs_heap_word(heap, links + side * RS_WORD), RS_WORD);
}

/* During a dump, a pair may be in its backtrace's tree and in no table. */
static int hold_pairs(struct rs_heap *heap, struct rs_range record, uint64_t backtrace)
{
	if (rs_range_holds(record, backtrace))
		return rs_heap_hold(heap, rs_heap_word(heap, record.start + BACKTRACE_PAIRS_AT));
	for (uint64_t at = record.start; at < rs_min(record.end, record.start + RS_PAGE);
	     at += RS_WORD)
		if (backtrace - rs_heap_word(heap, at) <= LATEST_BACKTRACE_AT)
			return rs_heap_hold(heap, child_at(heap, at + PAIR_LINKS_AFTER, 0)) < 0
				       ? heap->err->code
				       : rs_heap_hold(heap,
						      child_at(heap, at + PAIR_LINKS_AFTER, 1));
	return RS_OK;
}

static int take_out_table(struct rs_heap *heap, struct rs_range cells)
{
	for (uint64_t at = cells.start; at < cells.end; at += CELL_SIZE) {
		uint64_t backtrace = rs_heap_word(heap, at);
		struct rs_range record =
			rs_blocks_range(&heap->blocks, rs_heap_word(heap, at + RS_WORD));

		if (backtrace != 0 &&
		    (hold_pairs(heap, record, backtrace) < 0 || take_out(heap, record) < 0))
			return heap->err->code;
	}
	return take_out(heap, cells);
}

/* If `start` is a thread's record, which begins with a lock in a base, adds its children. */
static int take_out_thread(const struct jemalloc *jemalloc, uint64_t start,
			   struct rs_addresses *rest)
{
	struct rs_heap *heap = jemalloc->heap;
	struct rs_range record = rs_blocks_range(&heap->blocks, start);
	uint64_t table = start + THREAD_TABLE_AT;

	if (record.end == start || !rs_jemalloc_base(jemalloc->bases, rs_heap_word(heap, start)))
		return RS_OK;
	struct rs_range cells = cells_of(jemalloc, table);

	if (cells.end == 0)
		cells = cells_of(jemalloc, table = start + THREAD_TABLE_AT_5_3_1);
	if (cells.end == 0)
		return RS_OK;
	for (uint64_t side = 0; side < 2; side++) {
		uint64_t child = child_at(heap, table - THREAD_LINKS_BEFORE, side);

		if (!rs_array_push(rest, child) || rs_heap_hold(heap, child) < 0)
			return rs_fail_memory(heap->err);
	}
	if (rs_heap_hold(heap, rs_heap_word(heap, start + THREAD_NAME_AT)) < 0 ||
	    take_out_table(heap, cells) < 0)
		return heap->err->code;
	return take_out(heap, record);
}

/* Variables hold the table of all backtraces, and the root of the tree of threads. */
int rs_jemalloc_take_out_profiler(const struct jemalloc *jemalloc)
{
	struct rs_heap *heap = jemalloc->heap;
	RS_AUTO_FREE struct rs_addresses threads = { 0 };
	int status = RS_OK;

	for (struct rs_word_walk walk = rs_word_walk_over(heap, jemalloc->module->data);
	     status == RS_OK && rs_word_walk_next(&walk);) {
		if (walk.word == 0 || rs_blocks_size(&heap->blocks, walk.word) == 0)
			continue;
		status = take_out_table(heap, cells_of(jemalloc, walk.address - TABLE_CELLS_AT));
		if (status == RS_OK)
			status = take_out_thread(jemalloc, walk.word, &threads);
		while (status == RS_OK && threads.count > 0)
			status = take_out_thread(jemalloc, threads.at[--threads.count], &threads);
	}
	return status;
}
