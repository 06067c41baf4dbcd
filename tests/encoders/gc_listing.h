/* What must hold for any GC table of .NET. Also for fuzzers, so it asserts nothing. */
#pragma once

#include "base/util.h"
#include "libclr/formats/gcinfo_listing.h"

/* Whether an active frame at `offset` has just the tracked slots that are `live`. */
static inline bool frame_has_slots(const struct rs_gcinfo *info, uint32_t offset, const bool *live)
{
	struct rs_gc_frame frame = { .offset = offset,
				     .options = RS_GC_ACTIVE | RS_GC_NO_UNTRACKED };
	struct rs_gc_slots slots = { 0 };
	bool same = rs_gcinfo_live(info, &frame, &slots) == RS_DECODED;
	size_t next = 0;

	for (uint32_t i = 0; same && i < info->register_slots + info->stack_slots; i++)
		same = !live[i] || (next < slots.count && slots.at[next++].index == i);
	same = same && next == slots.count;
	rs_array_free(&slots);
	return same;
}

/* The listing reads a table from end to end, and a frame only the part that it needs. */
static inline bool listing_agrees_with_frames(const struct rs_gcinfo *info,
					      const struct rs_gc_listing *listing)
{
	RS_AUTO_FREE bool *live =
		calloc(info->register_slots + info->stack_slots + 1, sizeof *live);
	bool answers = false;

	for (size_t i = 0; i < listing->count; i++) {
		const struct rs_gc_event *event = &listing->at[i];

		if (event->kind == RS_GC_LIVES || event->kind == RS_GC_DIES)
			live[event->slot] = event->kind == RS_GC_LIVES;
		answers = answers || event->kind != RS_GC_RANGE_ENDS;
		if (i + 1 < listing->count && event[1].offset == event->offset)
			continue;
		if (answers && !frame_has_slots(info, event->offset, live))
			return false;
		answers = false;
	}
	return true;
}
