/* The slots that one frame reports. */
#include "libclr/formats/gcinfo_parts.h"

#include "arch/arch.h"

static uint64_t address_of(const struct rs_gc_slot *slot, const struct rs_gc_frame *frame)
{
	const uint64_t bases[] = { [RS_GC_CALLER_SP] = frame->caller_sp,
				   [RS_GC_SP] = frame->sp,
				   [RS_GC_FRAME_REGISTER] = frame->frame_register,
				   [RS_GC_IN_REGISTER] = 0 };

	return bases[slot->base] + (uint64_t)(int64_t)slot->offset;
}

static bool is_scratch(const struct rs_gcinfo *info, const struct rs_gc_frame *frame,
		       const struct rs_gc_slot *slot)
{
	if (slot->base == RS_GC_IN_REGISTER)
		return rs_saved_index(slot->reg) < 0;
	return slot->address < frame->sp + info->outgoing_area;
}

/* Leaves in `slots` those that are live by bit `bit` of their `lives`. */
static enum rs_decoded select_slots(const struct rs_gcinfo *info, const struct rs_gc_frame *frame,
				    const struct rs_gc_life *lives, unsigned bit,
				    struct rs_gc_slots *slots)
{
	enum rs_decoded result = rs_gcinfo_slots(info, slots);
	size_t kept = 0;

	for (size_t i = 0; i < slots->count; i++) {
		struct rs_gc_slot slot = slots->at[i];

		slot.address = address_of(&slot, frame);
		if (slot.untracked ? !(frame->options & RS_GC_NO_UNTRACKED)
				   : lives[i].live >> bit & 1 && (frame->options & RS_GC_ACTIVE ||
								  !is_scratch(info, frame, &slot)))
			slots->at[kept++] = slot;
	}
	slots->count = kept;
	return result;
}

static bool may_omit_calls(const struct rs_gcinfo *info, const struct rs_gc_frame *frame)
{
	return !(frame->options & RS_GC_ACTIVE) && info->ranges == 0 && info->stack_slots == 0 &&
	       frame->offset <= info->code_length;
}

enum rs_decoded rs_gcinfo_live(const struct rs_gcinfo *info, const struct rs_gc_frame *frame,
			       struct rs_gc_slots *slots)
{
	RS_AUTO_FREE struct rs_gc_life *lives = calloc(rs_gc_tracked(info) + 1, sizeof *lives);
	bool aborted = frame->options & RS_GC_ABORTED;
	struct rs_gc_place place;
	struct rs_gc_span span;
	enum rs_decoded result = rs_gc_find_place(info, frame->offset, &place);

	slots->count = 0;
	if (!lives)
		return RS_DECODE_NO_MEMORY;
	if (result != RS_DECODED || (aborted && !place.is_interruptible))
		return result;
	if (place.is_safe_point && !aborted)
		result = rs_gc_read_live_set(info, place.safe_point, lives, &span);
	else if (place.is_interruptible)
		result = rs_gc_read_chunk(info, place.position / RS_GC_CHUNK, lives);
	else if (!may_omit_calls(info, frame))
		result = RS_DECODE_CANNOT_TELL;
	if (result != RS_DECODED)
		return result;
	return select_slots(info, frame, lives, place.position % RS_GC_CHUNK, slots);
}
