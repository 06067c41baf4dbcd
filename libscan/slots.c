#include "libscan/slots.h"

#include "arch/arch.h"

static struct rs_range span_of(const struct rs_frames *frames, size_t index,
			       const struct rs_stacks *stacks)
{
	const struct rs_frame *frame = &frames->at[index];
	struct rs_range span = { frame->interrupted ? rs_hot_end(frame->sp) : frame->sp,
				 frame->sp };

	for (size_t i = 0; index + 1 < frames->count && i < stacks->count; i++) {
		const struct rs_frame *caller = frame + 1;
		struct rs_range stack = stacks->at[i].live;

		if (!rs_range_holds(stack, frame->sp))
			continue;
		/* A signal's frame ends below the red zone of the one that it interrupted. */
		span.end = caller->interrupted ? rs_hot_end(caller->sp) : caller->sp;
		if (span.end < frame->sp || span.end > stack.end)
			span.end = stack.end;
		break;
	}
	return span;
}

/* Sorts, and lets the lower of two that overlap give way. It goes on above any that it encloses,
 * since an alternate stack can lie in a frame. */
static bool make_disjoint(struct rs_slot_owners *owners)
{
	size_t count = owners->count;
	struct rs_slot_owner enclosing = { 0 };

	rs_array_sort(owners, rs_range_compare);
	for (size_t i = 0; i < count; i++) {
		uint64_t next = i + 1 < count ? owners->at[i + 1].range.start : UINT64_MAX;
		struct rs_slot_owner *owner = &owners->at[i];

		if (owner->range.end >= enclosing.range.end)
			enclosing = *owner;
		owner->range.end = rs_min(owner->range.end, next);
		struct rs_slot_owner rest = enclosing;

		rest.range = (struct rs_range){ owner->range.end, rs_min(rest.range.end, next) };
		if (rest.range.start < rest.range.end && !rs_array_push(owners, rest))
			return false;
	}
	if (owners->count > count)
		rs_array_sort(owners, rs_range_compare);
	return true;
}

bool rs_slot_map_build(struct rs_slot_map *map, const struct rs_frames *frames,
		       const struct rs_stacks *stacks)
{
	map->frames.count = map->saves.count = 0;
	for (size_t i = 0; i < frames->count; i++) {
		struct rs_slot_owner owner = { span_of(frames, i, stacks), (int32_t)i, "" };

		if (!rs_array_push(&map->frames, owner))
			return false;
		for (size_t r = 0; i > 0 && r < RS_CALLEE_SAVED; r++) {
			uint64_t slot = frames->at[i].saved_at[r];

			owner.range = (struct rs_range){ slot, slot + RS_WORD };
			owner.saved_register = rs_integers[rs_callee_saved[r]].name;
			if (slot != 0 && slot != frames->at[i - 1].saved_at[r] &&
			    !rs_array_push(&map->saves, owner))
				return false;
		}
	}
	return make_disjoint(&map->frames) && make_disjoint(&map->saves);
}

static const struct rs_slot_owner *find(const struct rs_slot_owners *owners, uint64_t slot)
{
	size_t index = rs_array_search(owners, slot);

	return index < owners->count && owners->at[index].range.start <= slot ? &owners->at[index]
									      : NULL;
}

const struct rs_slot_owner *rs_slot_map_find(const struct rs_slot_map *map, uint64_t slot)
{
	const struct rs_slot_owner *save = find(&map->saves, slot);

	return save ? save : find(&map->frames, slot);
}

void rs_slot_map_free(struct rs_slot_map *map)
{
	rs_array_free(&map->frames);
	rs_array_free(&map->saves);
}
