/* Finds the blocks in the slots of one group. */
#include <sys/mman.h>

#include "libheap/allocators/musl/musl.h"
#include "libscan/musl_thread.h"

enum {
	CLASSES = 48,
	CLASS_OF_ONE_MAPPING = 63
};

/* The four bytes before a block: a flag for a long offset, the slot's index with the number of
 * spare bytes, and the offset in the group. They end the slot before. */
#define HEADER UINT64_C(4)
#define SPARE_IN_TRAILER UINT32_C(5) /* the number stands at the slot's end */
#define SHIFTED UINT32_C(0xe0)       /* in place of the index: the offset leads to the block */
#define OFFSET_RANGE (UNIT << 16)

#define MODULE_DYNAMIC_AT UINT64_C(16) /* in struct dso */

struct group {
	uint64_t record;
	struct rs_range range;
	uint64_t stride;
	uint32_t slots;
	uint32_t free_slots; /* a bit for each */
	uint32_t size_class;
	bool mapped;
	bool donated;
};

static const struct rs_keeper keeper = {
	.name = "musl",
	.unit = "group",
	.apart = "from a pool or one array",
};

static const struct rs_release release = {
	.keeper = &keeper,
	.why_not_yet =
		"It keeps the last empty group of a size that the program often takes and frees.",
	.advice = "musl has no call that gives it back, and will reuse it. Keep such buffers for "
		  "reuse, or map "
		  "them with mmap.",
};

/* The size of each class's slots, in units. */
static const uint16_t class_units[CLASSES] = {
	1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
	36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
	584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191,
};

static bool busy_with(const struct musl *musl, struct rs_range range)
{
	const struct rs_addresses *words = &musl->busy_words;
	size_t low = rs_array_bisect(words, rs_word_precedes, range.start);

	return low < words->count && words->at[low] < range.end;
}

static bool busy_with_record(const struct musl *musl, uint64_t record)
{
	return busy_with(musl, (struct rs_range){ record, record + RECORD_SIZE });
}

/* For a moment after it has taken a slot, malloc knows the group only as its class's first. */
static bool may_be_changing(const struct musl *musl, const struct group *group)
{
	uint64_t first_at = musl->context + CONTEXT_ACTIVE_AT + group->size_class * RS_WORD;

	return busy_with_record(musl, group->record) ||
	       (musl->busy && group->size_class < CLASSES &&
		rs_heap_word(musl->heap, first_at) == group->record);
}

/* realloc brings the record up to date only after mremap has returned. */
static bool is_being_remapped(const struct musl *musl, const struct group *group)
{
	const struct rs_threads *threads = &musl->heap->subject->image->threads;

	if (group->size_class != CLASS_OF_ONE_MAPPING || !busy_with_record(musl, group->record))
		return false;
	for (size_t i = 0; i < threads->count; i++) {
		const struct rs_context *context = &threads->at[i].context;

		if (rs_call_argument(context, 3) == MREMAP_MAYMOVE &&
		    rs_call_argument(context, 0) == group->range.start)
			return true;
	}
	return false;
}

/* False if the record and the group do not agree. */
static bool describe(const struct rs_heap *heap, uint64_t record, struct group *group)
{
	uint64_t start = rs_heap_word(heap, record + RECORD_GROUP_AT);
	uint64_t masks = rs_heap_word(heap, record + RECORD_MASKS_AT);
	uint64_t shape = rs_heap_word(heap, record + RECORD_SHAPE_AT);
	uint64_t mapped_size = rs_align_down(shape, RS_PAGE);

	*group = (struct group){ .record = record,
				 .slots = (uint32_t)(shape & 31) + 1,
				 .free_slots = (uint32_t)(masks | masks >> 32),
				 .size_class = (uint32_t)(shape >> 6 & 63),
				 .mapped = mapped_size != 0,
				 .donated = !(shape & 32) };
	if (group->mapped && group->slots == 1)
		group->stride = mapped_size - UNIT;
	else if (group->size_class < CLASSES)
		group->stride = class_units[group->size_class] * UNIT;
	uint64_t needed = UNIT + group->slots * group->stride;

	group->range = (struct rs_range){ start, start + (group->mapped ? mapped_size : needed) };
	return group->stride != 0 && start % (group->mapped ? RS_PAGE : UNIT) == 0 &&
	       needed <= rs_range_size(group->range) && rs_heap_word(heap, start) == record &&
	       rs_heap_is_mapped(heap, group->range);
}

static bool holds_group(const struct rs_heap *heap, struct rs_range slot)
{
	return rs_heap_word(heap, rs_heap_word(heap, slot.start) + RECORD_GROUP_AT) == slot.start;
}

/* Successive blocks of a slot begin at different places, and aligned ones where they must. */
static uint64_t block_start(const struct rs_heap *heap, struct rs_range slot)
{
	uint32_t header = (uint32_t)rs_heap_bits(heap, slot.start - HEADER);
	uint64_t start = slot.start + (header >> 16) * UNIT;

	if ((header & 0xffff) != SHIFTED << 8)
		return slot.start;
	/* The offset of a hugely aligned block has lost its upper bits. */
	for (uint64_t at = start + OFFSET_RANGE; at % RS_PAGE == 0 && at < slot.end;
	     at += OFFSET_RANGE)
		if (rs_heap_word(heap, at - RS_WORD) << 24 >> 24 ==
		    ((at - slot.start) / UNIT | UINT64_C(1) << 32))
			return at;
	return start;
}

/* The bytes that were asked for. False if the slot fails a check that free would make. */
static bool find_block(const struct rs_heap *heap, const struct group *group, uint32_t index,
		       struct rs_range slot, struct rs_range *block)
{
	uint64_t start = block_start(heap, slot);
	uint32_t header = (uint32_t)rs_heap_bits(heap, start - HEADER);
	uint64_t offset =
		header & 0xff ? (uint32_t)rs_heap_bits(heap, start - 2 * HEADER) : header >> 16;
	uint64_t spare = header >> 13 & 7;

	if (start > slot.end || (header >> 8 & 31) != index || spare > SPARE_IN_TRAILER ||
	    group->range.start + UNIT + offset * UNIT != start)
		return false;
	if (spare == SPARE_IN_TRAILER &&
	    (spare = (uint32_t)rs_heap_bits(heap, slot.end - 4)) < SPARE_IN_TRAILER)
		return false;
	*block = (struct rs_range){ start, slot.end - spare };
	return spare <= slot.end - start && (uint8_t)rs_heap_bits(heap, block->end) == 0;
}

/* The loader allocates the first thread's TLS, with the TCB at its end, and never frees it.
 */
static bool is_first_tls(const struct rs_heap *heap, struct rs_range block)
{
	struct rs_musl_thread thread;

	for (uint64_t at = rs_align_down(block.end - RS_MUSL_THREAD_SIZE, RS_WORD);
	     at > block.start && at < block.end; at &= at - 1)
		if (rs_heap_word(heap, at) == at &&
		    rs_musl_thread_read(&heap->subject->image->memory, at, &thread))
			return thread.stack.end == 0;
	return false;
}

/* The loader does not free its queue of constructors if malloc is replaced. That lists its records
 * of the modules, each with its dynamic section, and ends with the program's, which is a variable.
 */
static bool is_loaders_queue(const struct musl *musl, struct rs_range block)
{
	const struct rs_heap *heap = musl->heap;
	uint64_t last = 0;
	uint64_t at = block.start;

	for (; at < block.end && rs_heap_word(heap, at) != 0; at += RS_WORD) {
		last = rs_heap_word(heap, at);
		if (!rs_modules_find(heap->subject->modules,
				     rs_heap_word(heap, last + MODULE_DYNAMIC_AT)))
			return false;
	}
	return at - block.start > RS_WORD && rs_range_holds(musl->loader_data, last);
}

static bool must_hold(const struct musl *musl, const struct group *group, struct rs_range slot,
		      struct rs_range block)
{
	if (musl->first_thread_gone && is_first_tls(musl->heap, block))
		return true;
	/* It is among the first blocks. */
	if (rs_align_down(group->record, RS_PAGE) == musl->first_area &&
	    is_loaders_queue(musl, block))
		return true;
	if (!musl->busy)
		return false;
	/* A header of zeroes, not yet written, reads as that of a block that fills the first slot.
	 */
	if ((uint32_t)rs_heap_bits(musl->heap, block.start - HEADER) == 0 &&
	    may_be_changing(musl, group))
		return true;
	/* aligned_alloc moves the block away from the address that it has. */
	return block.start != slot.start &&
	       busy_with(musl, (struct rs_range){ slot.start, block.start });
}

static int read_slot(const struct musl *musl, const struct group *group, uint32_t index)
{
	struct rs_heap *heap = musl->heap;
	uint64_t start = group->range.start + UNIT + index * group->stride;
	struct rs_range slot = { start, start + group->stride - HEADER };
	struct rs_range block;
	bool hold = true;

	if (find_block(heap, group, index, slot, &block)) {
		hold = must_hold(musl, group, slot, block);
	} else if (holds_group(heap, slot)) {
		return RS_OK;
	} else {
		/* malloc, realloc and free all write headers without the lock. */
		if (!may_be_changing(musl, group) && !busy_with(musl, slot))
			rs_heap_fault(
				heap, start, musl->busy,
				"the bytes before or behind a block of musl's are overwritten");
		block = slot;
	}
	if (hold && rs_heap_hold(heap, block.start) < 0)
		return heap->err->code;
	/* An empty C++ array is held by a pointer just past its count of 8 bytes. */
	return rs_heap_add(heap, block.start,
			   rs_max(rs_align_up(rs_range_size(block), RS_WORD), UNIT));
}

/* Without a free slot here or in a group within, what is in no block is only padding. */
static bool may_have_free_slot(const struct rs_heap *heap, const struct group *group)
{
	for (uint32_t i = 0; i < group->slots; i++)
		if ((group->free_slots >> i & 1) ||
		    holds_group(heap, (struct rs_range){
					      group->range.start + UNIT + i * group->stride, 0 }))
			return true;
	return false;
}

int rs_musl_read_group(const struct musl *musl, uint64_t record)
{
	struct rs_heap *heap = musl->heap;
	struct group group;
	int status = RS_OK;

	if (rs_heap_word(heap, record + RECORD_GROUP_AT) == 0)
		return RS_OK;
	/* A mapping that is left unclaimed is scanned as roots. */
	if (!describe(heap, record, &group)) {
		if (!busy_with_record(musl, record))
			rs_heap_fault(heap, group.range.start, musl->busy,
				      "a group of musl's slots does not match its record");
		return RS_OK;
	}
	if (is_being_remapped(musl, &group))
		return RS_OK;
	if (group.mapped || group.donated)
		status = rs_heap_claim(heap, group.range);
	if (status == RS_OK && group.mapped && may_have_free_slot(heap, &group))
		status = rs_heap_add_tract(heap, group.range, rs_range_size(group.range), &release);
	for (uint32_t i = 0; status == RS_OK && i < group.slots; i++)
		if (!(group.free_slots >> i & 1))
			status = read_slot(musl, &group, i);
	return status;
}
