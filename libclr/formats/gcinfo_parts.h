/* The parts of a GC table, for the files that read them. In order: the header, the safe points,
 * the interruptible ranges, the slot table, what is live at each safe point, and what is live in
 * each chunk of the interruptible code. */
#pragma once

#include "libclr/formats/bits.h"
#include "libclr/formats/gcinfo.h"

/* The `base` of each kind of number; see bits.h. */
enum rs_gc_number {
	RS_GC_BASE_CODE_LENGTH = 8,
	RS_GC_BASE_PROLOG = 5,
	RS_GC_BASE_EPILOG = 3,
	RS_GC_BASE_FRAME_REGISTER = 3,
	RS_GC_BASE_EDIT_AREA = 4,
	RS_GC_BASE_OUTGOING_AREA = 3,
	RS_GC_BASE_SAFE_POINTS = 2,
	RS_GC_BASE_RANGES = 1,
	RS_GC_BASE_RANGE = 6,
	RS_GC_BASE_TRACKED_SLOTS = 2,
	RS_GC_BASE_UNTRACKED_SLOTS = 1,
	RS_GC_BASE_REGISTER = 3,
	RS_GC_BASE_REGISTER_STEP = 2,
	RS_GC_BASE_STACK_OFFSET = 6,
	RS_GC_BASE_STACK_STEP = 4,
	RS_GC_BASE_POINTER_WIDTH = 3,
	RS_GC_BASE_SHORT_RUN = 2,
	RS_GC_BASE_LONG_RUN = 4,
};

enum {
	RS_GC_FLAG_BITS = 10,
	RS_GC_CHUNK_BITS = 6,
	RS_GC_CHUNK = 1 << RS_GC_CHUNK_BITS, /* bytes of interruptible code */
};

static inline struct rs_bits rs_gc_bits(const struct rs_gcinfo *info, uint64_t at)
{
	return rs_bits_at(info->input, info->address, at);
}

static inline uint32_t rs_gc_tracked(const struct rs_gcinfo *info)
{
	return info->register_slots + info->stack_slots;
}

static inline struct rs_gc_span rs_gc_span_since(const struct rs_bits *bits, uint64_t first)
{
	return (struct rs_gc_span){ (uint32_t)first, (uint32_t)(bits->at - first) };
}

/* The code offset of a safe point. Leaves `bits` after it. */
uint32_t rs_gc_read_safe_point(const struct rs_gcinfo *info, struct rs_bits *bits, uint32_t index);
/* The width in bits of such an offset. */
unsigned rs_gc_offset_width(const struct rs_gcinfo *info);

struct rs_gc_range {
	uint32_t start, end;
};

/* Steps from one interruptible range, or from a zeroed one, to the next. */
bool rs_gc_read_range(const struct rs_gcinfo *info, struct rs_bits *bits,
		      struct rs_gc_range *range);

/* What a code offset is. It may be both. */
struct rs_gc_place {
	bool is_safe_point, is_interruptible;
	uint32_t safe_point; /* an index */
	uint32_t position;   /* the count of interruptible bytes before it */
};

enum rs_decoded rs_gc_find_place(const struct rs_gcinfo *info, uint32_t offset,
				 struct rs_gc_place *place);

/* When a tracked slot is live in a chunk: bit n for its byte n. At a safe point, all or none. */
struct rs_gc_life {
	uint64_t live;
	struct rs_gc_span span; /* of its changes in the chunk */
};

/* These fill `lives`, one for each tracked slot. `span` is that of all that they decoded. */
enum rs_decoded rs_gc_read_live_set(const struct rs_gcinfo *info, uint32_t safe_point,
				    struct rs_gc_life *lives, struct rs_gc_span *span);
/* `lives` holds the chunk before, or zeroes for the first: a chunk without changes has no record.
 */
enum rs_decoded rs_gc_read_next_chunk(const struct rs_gcinfo *info, uint32_t chunk,
				      struct rs_gc_life *lives, struct rs_gc_span *span);
/* Any chunk, for zeroed `lives`. */
enum rs_decoded rs_gc_read_chunk(const struct rs_gcinfo *info, uint32_t chunk,
				 struct rs_gc_life *lives);
