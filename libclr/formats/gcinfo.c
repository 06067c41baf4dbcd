/* The header, the safe points, the ranges and the slot table. */
#include "libclr/formats/gcinfo_parts.h"

#include "arch/arch.h"

enum {
	WORD = 8,
	MOST_FRAME_WORDS = 1 << 27,
	RETIRED_FLAGS = 0x2 | 0x8, /* of earlier versions, with fields of their own */
};

static uint32_t read_at_most(struct rs_bits *bits, enum rs_gc_number base, uint32_t most)
{
	uint32_t value = rs_bits_unsigned(bits, base);

	return rs_bits_require(bits, value <= most) ? value : 0;
}

static int32_t bytes_of(struct rs_bits *bits, int64_t words)
{
	return rs_bits_require(bits, words > -MOST_FRAME_WORDS && words < MOST_FRAME_WORDS)
		       ? (int32_t)words * WORD
		       : 0;
}

static int32_t read_stack_offset(struct rs_bits *bits)
{
	return bytes_of(bits, rs_bits_signed(bits, RS_GC_BASE_STACK_OFFSET));
}

/* Reads the numbers that describe a table, and lists each with its bits. */
struct describer {
	struct rs_gcinfo *info;
	struct rs_bits *bits;
	uint64_t listed_to;
};

static uint32_t list(struct describer *to, enum rs_gc_field_kind kind, uint32_t value)
{
	to->info->fields[to->info->field_count++] =
		(struct rs_gc_field){ kind, (int32_t)value,
				      rs_gc_span_since(to->bits, to->listed_to) };
	to->listed_to = to->bits->at;
	return value;
}

static uint32_t read_count(struct describer *to, enum rs_gc_field_kind kind, enum rs_gc_number base,
			   uint32_t most)
{
	return list(to, kind, read_at_most(to->bits, base, most));
}

static int32_t read_place(struct describer *to, enum rs_gc_field_kind kind)
{
	return (int32_t)list(to, kind, (uint32_t)read_stack_offset(to->bits));
}

static void read_frame_fields(struct describer *to)
{
	struct rs_gcinfo *info = to->info;
	struct rs_bits *bits = to->bits;
	bool cookie = info->flags & RS_GCINFO_GS_COOKIE;
	bool context = info->flags & RS_GCINFO_CONTEXT_MASK;

	if (cookie || context)
		info->prolog_size =
			list(to, RS_GC_FIELD_PROLOG_SIZE,
			     read_at_most(bits, RS_GC_BASE_PROLOG, info->code_length) + 1);
	if (cookie) {
		info->epilog_size = read_count(to, RS_GC_FIELD_EPILOG_SIZE, RS_GC_BASE_EPILOG,
					       info->code_length);
		info->gs_cookie = read_place(to, RS_GC_FIELD_GS_COOKIE);
	}
	if (context)
		info->generics_context = read_place(to, RS_GC_FIELD_GENERICS_CONTEXT);
	if (info->flags & RS_GCINFO_FRAME_REGISTER)
		info->frame_register =
			list(to, RS_GC_FIELD_FRAME_REGISTER,
			     info->slim ? RS_FRAME_REGISTER
					: read_at_most(bits, RS_GC_BASE_FRAME_REGISTER,
						       RS_INTEGERS - 1) ^
						  RS_FRAME_REGISTER);
	if (info->flags & RS_GCINFO_EDIT_AND_CONTINUE)
		info->edit_and_continue_area =
			read_count(to, RS_GC_FIELD_EDIT_AREA, RS_GC_BASE_EDIT_AREA, INT32_MAX);
	if (info->flags & RS_GCINFO_REVERSE_PINVOKE)
		info->reverse_pinvoke_frame = read_place(to, RS_GC_FIELD_REVERSE_PINVOKE);
	if (!info->slim)
		info->outgoing_area =
			list(to, RS_GC_FIELD_OUTGOING_AREA,
			     read_at_most(bits, RS_GC_BASE_OUTGOING_AREA, MOST_FRAME_WORDS) * WORD);
}

static void read_header(struct rs_gcinfo *info, struct rs_bits *bits)
{
	struct describer to = { info, bits, bits->at };

	info->slim = !rs_bits_read(bits, 1);
	info->flags = list(&to, RS_GC_FIELD_FLAGS,
			   info->slim ? rs_bits_read(bits, 1) * RS_GCINFO_FRAME_REGISTER
				      : rs_bits_read(bits, RS_GC_FLAG_BITS));
	info->code_length = read_count(&to, RS_GC_FIELD_CODE_LENGTH, RS_GC_BASE_CODE_LENGTH,
				       RS_GCINFO_MOST_CODE);
	rs_bits_require(bits, info->code_length > 0 && !(info->flags & RETIRED_FLAGS));
	read_frame_fields(&to);
	info->safe_points =
		read_count(&to, RS_GC_FIELD_SAFE_POINTS, RS_GC_BASE_SAFE_POINTS, info->code_length);
	info->ranges =
		list(&to, RS_GC_FIELD_RANGES,
		     info->slim ? 0 : read_at_most(bits, RS_GC_BASE_RANGES, RS_GCINFO_MOST_RANGES));
}

unsigned rs_gc_offset_width(const struct rs_gcinfo *info)
{
	return info->code_length > 1 ? 32 - (unsigned)__builtin_clz(info->code_length - 1) : 0;
}

uint32_t rs_gc_read_safe_point(const struct rs_gcinfo *info, struct rs_bits *bits, uint32_t index)
{
	unsigned width = rs_gc_offset_width(info);
	uint32_t offset;

	bits->at = info->safe_points_at + (uint64_t)index * width;
	offset = rs_bits_read(bits, width);
	return rs_bits_require(bits, offset <= info->code_length) ? offset : 0;
}

bool rs_gc_read_range(const struct rs_gcinfo *info, struct rs_bits *bits, struct rs_gc_range *range)
{
	range->start = range->end + read_at_most(bits, RS_GC_BASE_RANGE, info->code_length);
	range->end = range->start + read_at_most(bits, RS_GC_BASE_RANGE, info->code_length) + 1;
	return rs_bits_require(bits, range->end <= info->code_length);
}

static uint32_t read_slot_count(struct describer *to, enum rs_gc_field_kind kind,
				enum rs_gc_number base, bool is_given)
{
	return is_given ? read_count(to, kind, base, RS_GCINFO_MOST_SLOTS) : list(to, kind, 0);
}

static void read_slot_counts(struct rs_gcinfo *info, struct rs_bits *bits)
{
	struct describer to = { info, bits, bits->at };
	bool given = rs_bits_read(bits, 1);

	info->register_slots =
		read_slot_count(&to, RS_GC_FIELD_REGISTER_SLOTS, RS_GC_BASE_TRACKED_SLOTS, given);
	given = rs_bits_read(bits, 1);
	info->stack_slots =
		read_slot_count(&to, RS_GC_FIELD_STACK_SLOTS, RS_GC_BASE_TRACKED_SLOTS, given);
	info->untracked_slots = read_slot_count(&to, RS_GC_FIELD_UNTRACKED_SLOTS,
						RS_GC_BASE_UNTRACKED_SLOTS, given);
	rs_bits_require(bits, rs_gc_tracked(info) + info->untracked_slots <= RS_GCINFO_MOST_SLOTS);
}

static void read_register(struct rs_bits *bits, bool is_step, struct rs_gc_slot *slot)
{
	uint32_t reg =
		is_step ? slot->reg + read_at_most(bits, RS_GC_BASE_REGISTER_STEP, RS_INTEGERS) + 1
			: rs_bits_unsigned(bits, RS_GC_BASE_REGISTER);

	rs_bits_require(bits, reg < RS_INTEGERS && reg != RS_STACK_REGISTER);
	slot->base = RS_GC_IN_REGISTER;
	slot->reg = (uint8_t)reg;
}

static void read_stack_place(const struct rs_gcinfo *info, struct rs_bits *bits, bool is_step,
			     struct rs_gc_slot *slot)
{
	slot->base = (enum rs_gc_base)rs_bits_read(bits, 2);
	slot->reg = 0;
	rs_bits_require(bits, slot->base < RS_GC_FRAME_REGISTER ||
				      (slot->base == RS_GC_FRAME_REGISTER &&
				       info->flags & RS_GCINFO_FRAME_REGISTER));
	if (is_step)
		slot->offset =
			bytes_of(bits, (int64_t)rs_bits_unsigned(bits, RS_GC_BASE_STACK_STEP) +
					       slot->offset / WORD);
	else
		slot->offset = read_stack_offset(bits);
}

/* `slot` holds the one before. After a slot without flags, the rest of its kind have none either,
 * and each is given as a step from the last. */
static bool read_slot(const struct rs_gcinfo *info, struct rs_bits *bits, uint32_t index,
		      struct rs_gc_slot *slot)
{
	bool is_first = index == 0 || index == info->register_slots || index == rs_gc_tracked(info);
	bool is_step = !is_first && !slot->interior && !slot->pinned;
	uint64_t first = bits->at;

	if (index < info->register_slots)
		read_register(bits, is_step, slot);
	else
		read_stack_place(info, bits, is_step, slot);
	if (!is_step) {
		slot->interior = rs_bits_read(bits, 1);
		slot->pinned = rs_bits_read(bits, 1);
	}
	slot->index = index;
	slot->untracked = index >= rs_gc_tracked(info);
	slot->span = rs_gc_span_since(bits, first);
	return rs_bits_good(bits);
}

enum rs_decoded rs_gcinfo_open(struct rs_gcinfo *info, struct rs_input input, uint64_t address)
{
	struct rs_bits bits = rs_bits_at(input, address, 0);
	struct rs_gc_range range = { 0 };
	struct rs_gc_slot slot = { 0 };

	*info = (struct rs_gcinfo){ .input = input, .address = address };
	read_header(info, &bits);
	info->safe_points_at = bits.at;
	bits.at += (uint64_t)info->safe_points * rs_gc_offset_width(info);
	info->ranges_at = bits.at;
	for (uint32_t i = 0; i < info->ranges && rs_gc_read_range(info, &bits, &range); i++)
		info->interruptible_length += range.end - range.start;
	read_slot_counts(info, &bits);
	info->slots_at = bits.at;
	for (uint32_t i = 0; i < rs_gc_tracked(info) + info->untracked_slots; i++)
		if (!read_slot(info, &bits, i, &slot))
			break;
	info->liveness_at = bits.at;
	return bits.result;
}

enum rs_decoded rs_gcinfo_slots(const struct rs_gcinfo *info, struct rs_gc_slots *slots)
{
	struct rs_bits bits = rs_gc_bits(info, info->slots_at);
	uint32_t count = rs_gc_tracked(info) + info->untracked_slots;
	struct rs_gc_slot slot = { 0 };

	slots->count = 0;
	if (!rs_array_reserve(slots, count))
		return RS_DECODE_NO_MEMORY;
	for (uint32_t i = 0; i < count; i++) {
		if (!read_slot(info, &bits, i, &slot))
			return bits.result;
		slots->at[i] = slot;
	}
	slots->count = count;
	return RS_DECODED;
}

enum rs_decoded rs_gc_find_place(const struct rs_gcinfo *info, uint32_t offset,
				 struct rs_gc_place *place)
{
	struct rs_bits bits = rs_gc_bits(info, 0);
	struct rs_gc_range range = { 0 };

	*place = (struct rs_gc_place){ 0 };
	for (uint32_t low = 0, high = info->safe_points; low < high && !place->is_safe_point;) {
		uint32_t middle = place->safe_point = low + (high - low) / 2;
		uint32_t found = rs_gc_read_safe_point(info, &bits, middle);

		place->is_safe_point = found == offset;
		if (found < offset)
			low = middle + 1;
		else
			high = middle;
	}
	bits.at = info->ranges_at;
	for (uint32_t i = 0; i < info->ranges && rs_gc_read_range(info, &bits, &range); i++) {
		if (offset < range.start)
			break;
		place->position += (uint32_t)rs_min(offset, range.end) - range.start;
		place->is_interruptible = offset < range.end;
	}
	return bits.result;
}

enum rs_decoded rs_gcinfo_point(const struct rs_gcinfo *info, uint32_t offset,
				enum rs_gc_point *point)
{
	struct rs_gc_place place;
	enum rs_decoded result = rs_gc_find_place(info, offset, &place);

	*point = RS_GC_UNSAFE;
	if (result == RS_DECODED && place.is_safe_point)
		*point = RS_GC_SAFE_POINT;
	else if (result == RS_DECODED && place.is_interruptible)
		*point = RS_GC_INTERRUPTIBLE;
	return result;
}
