/* The collector's tables of handles. */
#include "arch/arch.h"
#include "libclr/collector.h"
#include "libclr/roots.h"

/* A chain of maps leads to buckets, a bucket to a table for each processor, a table to segments. */
enum {
	MAP_NEXT_AT = 8,
	BUCKETS_PER_MAP = 10,
	TABLE_SEGMENTS_AT = 56,
	SEGMENT_SIZE = 1 << 16, /* and its alignment */
	SEGMENT_TYPES_AT = 1560,
	SEGMENT_EXTRAS_AT = 1680, /* for each block, that with a second word for its handles */
	SEGMENT_NEXT_AT = 1998,
	SEGMENT_TABLE_AT = 2006,
	SEGMENT_USED_BLOCKS_AT = 2016,
	SEGMENT_HANDLES_AT = 4096,
	BLOCKS_PER_SEGMENT = 120,
	HANDLES_PER_BLOCK = 64,
	BLOCK_SIZE = HANDLES_PER_BLOCK * RS_WORD,
	MOST_MAPS = 64,
	MOST_TABLES = 4096,
	MOST_SEGMENTS = 1 << 15, /* in all */
};

/* The others are weak too. */
enum handle_type {
	LONG_WEAK = 1,
	STRONG = 2,
	PINNED = 3,
	VARIABLE = 4,
	COUNTED = 5,
	DEPENDENT = 6,
	ASYNC_PINNED = 7,
	SIZED = 8,
	CROSS_REFERENCE = 11,
	EXTRAS = 12, /* a block of second words, and the last type */
	FREE_BLOCK = 0xff,
};

struct visitor {
	struct rs_clr_scan *scan;
	struct rs_clr *clr;
	uint32_t tables, segments;
	bool sound;
};

static uint64_t type_of(struct rs_clr *clr, uint64_t segment, uint64_t block)
{
	return block < BLOCKS_PER_SEGMENT
		       ? rs_clr_number(clr, segment + SEGMENT_TYPES_AT + block, 1)
		       : FREE_BLOCK;
}

static uint64_t block_at(uint64_t segment, uint64_t block)
{
	return segment + SEGMENT_HANDLES_AT + block * BLOCK_SIZE;
}

/* The second word of a dependent handle is the object that its first keeps alive. */
static void visit_dependents(struct visitor *visitor, uint64_t segment, uint64_t block,
			     const uint64_t *primaries)
{
	struct rs_clr *clr = visitor->clr;
	uint64_t extras = rs_clr_number(clr, segment + SEGMENT_EXTRAS_AT + block, 1);

	for (size_t i = 0; i < HANDLES_PER_BLOCK; i++) {
		uint64_t slot = block_at(segment, extras) + i * RS_WORD;

		if (primaries[i] == 0)
			continue;
		if (type_of(clr, segment, extras) != EXTRAS) {
			visitor->sound = false;
			return;
		}
		rs_clr_add_root(visitor->scan,
				(struct rs_clr_root){ .source = RS_CLR_DEPENDENT,
						      .value = rs_clr_word(clr, slot),
						      .slot = slot,
						      .primary = primaries[i] });
	}
}

static void visit_block(struct visitor *visitor, uint64_t segment, uint64_t block)
{
	uint64_t type = type_of(visitor->clr, segment, block);
	struct rs_clr_root root = { .source = RS_CLR_IN_HANDLE,
				    .pinned = type == PINNED || type == ASYNC_PINNED,
				    /* These are strong or weak by a count that we do not read. */
				    .conservative = type == VARIABLE || type == COUNTED ||
						    type == CROSS_REFERENCE };
	bool strong = root.pinned || root.conservative || type == STRONG || type == SIZED;
	uint64_t values[HANDLES_PER_BLOCK]; /* 0 in a free one */

	visitor->sound &= type <= EXTRAS || type == FREE_BLOCK;
	if ((!strong && type != DEPENDENT) ||
	    !rs_clr_copy(visitor->clr, block_at(segment, block), values, sizeof values))
		return;
	if (type == DEPENDENT)
		visit_dependents(visitor, segment, block, values);
	for (size_t i = 0; strong && i < HANDLES_PER_BLOCK; i++) {
		root.slot = block_at(segment, block) + i * RS_WORD;
		root.value = values[i];
		rs_clr_add_root(visitor->scan, root);
	}
}

static bool belongs_to(struct rs_clr *clr, uint64_t segment, uint64_t table)
{
	return segment != 0 && segment % SEGMENT_SIZE == 0 &&
	       rs_clr_word(clr, segment + SEGMENT_TABLE_AT) == table;
}

static void visit_table(struct visitor *visitor, uint64_t table)
{
	struct rs_clr *clr = visitor->clr;

	for (uint64_t segment = rs_clr_word(clr, table + TABLE_SEGMENTS_AT); segment != 0;
	     segment = rs_clr_word(clr, segment + SEGMENT_NEXT_AT)) {
		uint64_t used = rs_clr_number(clr, segment + SEGMENT_USED_BLOCKS_AT, 1);

		if (!belongs_to(clr, segment, table) || used > BLOCKS_PER_SEGMENT ||
		    ++visitor->segments > MOST_SEGMENTS) {
			visitor->sound = false;
			break;
		}
		clr->out_of_memory |=
			!rs_ranges_add(&visitor->scan->roots->handle_segments,
				       (struct rs_range){ segment, segment + SEGMENT_SIZE });
		for (uint64_t block = 0; block < used; block++)
			visit_block(visitor, segment, block);
	}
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

static void visit_bucket(struct visitor *visitor, uint64_t bucket, uint64_t heaps)
{
	struct rs_clr *clr = visitor->clr;
	uint64_t tables = rs_clr_word(clr, bucket);
	uint64_t count = 0;

	for (; visitor->tables < MOST_TABLES && (count == 0 || heaps > 0) &&
	       is_further_table(clr, tables, count);
	     count++, visitor->tables++)
		visit_table(visitor, rs_clr_word(clr, tables + count * RS_WORD));
	visitor->sound &= count >= rs_max(heaps, 1);
}

bool rs_clr_scan_handles(struct rs_clr_scan *scan)
{
	struct rs_clr *clr = scan->clr;
	struct visitor visitor = { scan, clr, .sound = true };
	uint64_t faults = clr->faults;
	uint64_t heaps = rs_clr_server_heaps(clr);
	uint64_t map = rs_clr_collector_variable(clr, RS_CLR_GC_HANDLE_MAP);

	for (int i = 0; map != 0 && i < MOST_MAPS; i++, map = rs_clr_word(clr, map + MAP_NEXT_AT)) {
		for (uint64_t index = 0; index < BUCKETS_PER_MAP; index++) {
			uint64_t bucket = rs_clr_word(clr, rs_clr_word(clr, map) + index * RS_WORD);

			if (bucket != 0)
				visit_bucket(&visitor, bucket, heaps);
		}
	}
	return visitor.sound && visitor.tables > 0 && map == 0 && clr->faults == faults;
}

bool rs_clr_is_long_weak_handle(struct rs_clr *clr, uint64_t address)
{
	uint64_t segment = rs_align_down(address, SEGMENT_SIZE);
	uint64_t table = rs_clr_word(clr, segment + SEGMENT_TABLE_AT);

	return address % RS_WORD == 0 &&
	       type_of(clr, segment, (address - block_at(segment, 0)) / BLOCK_SIZE) == LONG_WEAK &&
	       belongs_to(clr, rs_clr_word(clr, table + TABLE_SEGMENTS_AT), table);
}
