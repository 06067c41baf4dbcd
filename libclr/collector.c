#include "libclr/collector.h"

#include "arch/x86_64/abi.h"

/* Entries of g_dacTable, counted from one that the descriptor gives too. */
enum {
	DAC_ENTRIES = 64,
	VARIABLES_AFTER_SUSPENDING = 2,
	LOWEST_AFTER_PROFILER = 2,
	HIGHEST_AFTER_PROFILER = 3,
};

/* GcDacVars, which only grows within a major version. */
enum {
	VARIABLES_VERSION = 2,
	HEAP_COUNT_AT = 176, /* of the server collector */
	MOVERS_AT = 192,     /* how many threads are planning or moving objects */
	HANDLE_MAP_AT = 232,
};

/* A chain of maps leads to buckets, a bucket to a table for each processor, a table to segments. */
enum {
	MAP_NEXT_AT = 8,
	BUCKETS_PER_MAP = 10,
	TABLE_SEGMENTS_AT = 56,
	SEGMENT_ALIGNMENT = 1 << 16,
	SEGMENT_TYPES_AT = 1560,
	SEGMENT_NEXT_AT = 1998,
	SEGMENT_TABLE_AT = 2006,
	SEGMENT_USED_BLOCKS_AT = 2016,
	SEGMENT_HANDLES_AT = 4096,
	BLOCKS_PER_SEGMENT = 120,
	HANDLES_PER_BLOCK = 64,
	MOST_MAPS = 64,
	MOST_TABLES = 4096,
	MOST_SEGMENTS = 1 << 15, /* in all */
};

/* The others are weak, or blocks without handles. */
enum handle_type {
	STRONG = 2,
	PINNED = 3,
	VARIABLE = 4,
	COUNTED = 5,
	ASYNC_PINNED = 7,
	SIZED = 8,
	CROSS_REFERENCE = 11,
	LAST_TYPE = 12,
	FREE_BLOCK = 0xff,
};

struct visitor {
	struct rs_clr *clr;
	rs_clr_handle_visit *visit;
	void *context;
	uint32_t tables, segments;
	bool sound;
};

static uint64_t dac_variable(struct rs_clr *clr, enum rs_clr_global known, uint64_t distance)
{
	for (uint64_t i = 0; clr->dac_table != 0 && i < DAC_ENTRIES; i++)
		if (rs_clr_word(clr, clr->dac_table + i * RS_WORD) == rs_clr_global(clr, known))
			return rs_clr_word(
				clr, rs_clr_word(clr, clr->dac_table + (i + distance) * RS_WORD));
	return 0;
}

/* Or 0. */
static uint64_t find_variables(struct rs_clr *clr)
{
	uint64_t variables =
		dac_variable(clr, RS_CLR_SUSPENDING_THREAD, VARIABLES_AFTER_SUSPENDING);

	return rs_clr_number(clr, variables, 1) == VARIABLES_VERSION ? variables : 0;
}

/* The descriptor's suspending thread is second best: those of the server collector are not named.
 */
bool rs_clr_is_collecting(struct rs_clr *clr)
{
	uint32_t movers;

	if (rs_clr_copy(clr, rs_clr_word(clr, find_variables(clr) + MOVERS_AT), &movers,
			sizeof movers))
		return movers != 0;
	return rs_clr_variable(clr, RS_CLR_SUSPENDING_THREAD) != 0;
}

struct rs_range rs_clr_heap_range(struct rs_clr *clr)
{
	const struct rs_mappings *mappings = &clr->subject->image->mappings;
	struct rs_range heap = { dac_variable(clr, RS_CLR_PROFILER, LOWEST_AFTER_PROFILER),
				 dac_variable(clr, RS_CLR_PROFILER, HIGHEST_AFTER_PROFILER) };

	return (heap.start | heap.end) % RS_PAGE == 0 && rs_range_size(heap) >= RS_MIB &&
			       rs_mappings_find(mappings, heap.start)
		       ? heap
		       : (struct rs_range){ 0 };
}

static int visit_block(struct visitor *visitor, uint64_t block, uint64_t type)
{
	struct rs_clr_handle handle = { .pinned = type == PINNED || type == ASYNC_PINNED,
					.conditional = type == VARIABLE || type == COUNTED ||
						       type == CROSS_REFERENCE };
	uint64_t values[HANDLES_PER_BLOCK];
	int status = RS_OK;

	visitor->sound &= type <= LAST_TYPE || type == FREE_BLOCK;
	if ((!handle.pinned && !handle.conditional && type != STRONG && type != SIZED) ||
	    !rs_clr_copy(visitor->clr, block, values, sizeof values))
		return RS_OK;
	for (size_t i = 0; status >= 0 && i < HANDLES_PER_BLOCK; i++) {
		handle.slot = block + i * RS_WORD;
		handle.value = values[i];
		if (handle.value != 0) /* as a free one is */
			status = visitor->visit(visitor->context, &handle);
	}
	return status;
}

static bool belongs_to(struct rs_clr *clr, uint64_t segment, uint64_t table)
{
	return segment != 0 && segment % SEGMENT_ALIGNMENT == 0 &&
	       rs_clr_word(clr, segment + SEGMENT_TABLE_AT) == table;
}

static int visit_table(struct visitor *visitor, uint64_t table)
{
	struct rs_clr *clr = visitor->clr;
	int status = RS_OK;

	for (uint64_t segment = rs_clr_word(clr, table + TABLE_SEGMENTS_AT);
	     status >= 0 && segment != 0; segment = rs_clr_word(clr, segment + SEGMENT_NEXT_AT)) {
		uint64_t used = rs_clr_number(clr, segment + SEGMENT_USED_BLOCKS_AT, 1);

		if (!belongs_to(clr, segment, table) || used > BLOCKS_PER_SEGMENT ||
		    ++visitor->segments > MOST_SEGMENTS) {
			visitor->sound = false;
			break;
		}
		for (uint64_t i = 0; status >= 0 && i < used; i++)
			status = visit_block(visitor,
					     segment + SEGMENT_HANDLES_AT +
						     i * HANDLES_PER_BLOCK * RS_WORD,
					     rs_clr_number(clr, segment + SEGMENT_TYPES_AT + i, 1));
	}
	return status;
}

/* Nothing gives the number of tables, only the least. So we go on while we find new ones. */
static bool is_further_table(struct rs_clr *clr, uint64_t tables, uint64_t index)
{
	uint64_t faults = clr->faults;
	uint64_t table = rs_clr_word(clr, tables + index * RS_WORD);
	bool found = belongs_to(clr, rs_clr_word(clr, table + TABLE_SEGMENTS_AT), table);

	for (uint64_t i = 0; found && i < index; i++)
		found = rs_clr_word(clr, tables + i * RS_WORD) != table;
	clr->faults = faults;
	return found;
}

static int visit_bucket(struct visitor *visitor, uint64_t bucket, uint64_t heaps)
{
	struct rs_clr *clr = visitor->clr;
	uint64_t tables = rs_clr_word(clr, bucket);
	uint64_t count = 0;
	int status = RS_OK;

	for (; status >= 0 && visitor->tables < MOST_TABLES && (count == 0 || heaps > 0) &&
	       is_further_table(clr, tables, count);
	     count++, visitor->tables++)
		status = visit_table(visitor, rs_clr_word(clr, tables + count * RS_WORD));
	visitor->sound &= count >= rs_max(heaps, 1);
	return status;
}

int rs_clr_visit_handles(struct rs_clr *clr, rs_clr_handle_visit *visit, void *context)
{
	struct visitor visitor = { clr, visit, context, .sound = true };
	uint64_t faults = clr->faults;
	uint64_t variables = find_variables(clr);
	int status = RS_OK;

	if (variables == 0)
		return 0;
	uint64_t heap_count = rs_clr_word(clr, variables + HEAP_COUNT_AT);
	uint64_t heaps = heap_count ? rs_clr_number(clr, heap_count, sizeof(uint32_t)) : 0;
	uint64_t map = rs_clr_word(clr, variables + HANDLE_MAP_AT);

	for (int i = 0; map != 0 && i < MOST_MAPS; i++, map = rs_clr_word(clr, map + MAP_NEXT_AT)) {
		for (uint64_t index = 0; status >= 0 && index < BUCKETS_PER_MAP; index++) {
			uint64_t bucket = rs_clr_word(clr, rs_clr_word(clr, map) + index * RS_WORD);

			if (bucket != 0)
				status = visit_bucket(&visitor, bucket, heaps);
		}
	}
	return status < 0
		       ? status
		       : visitor.sound && visitor.tables > 0 && map == 0 && clr->faults == faults;
}
