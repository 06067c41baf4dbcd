#include "libthread/repeat.h"

#include <sys/mman.h>

#include "libthread/budget.h"
#include "libthread/reading.h"

/* Beside the copying of more than half of this, set-up does not count. */
#define ROOM (32 * RS_MIB)
#define SPARE_ROOM (256 * RS_KIB)
#define MOST_HINTED (512 * RS_KIB)
enum {
	HINTS_LAST = 64, /* holds: nobody tells us when one is no longer needed */
	SPARE_THREADS = 16
};

bool rs_repeat_open(struct rs_repeat *repeat, const struct rs_image *first)
{
	if (rs_memory_present_size(&first->memory) > ROOM / 2)
		return false;
	uint8_t *room = mmap(NULL, ROOM, PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (room == MAP_FAILED)
		return false;
	*repeat = (struct rs_repeat){ .room = room,
				      .space = RS_NO_SPACE,
				      .comm = -1,
				      .turn = -1,
				      .rest = { .at = room, .left = ROOM },
				      .vector_layout = first->vector_layout };
	return true;
}

void rs_repeat_close(struct rs_repeat *repeat)
{
	if (!repeat->room)
		return;
	munmap(repeat->room, ROOM);
	rs_space_close(&repeat->space);
	rs_close(&repeat->comm);
	rs_close(&repeat->turn);
	rs_roster_free(&repeat->roster);
	rs_ranges_free(&repeat->hints);
	*repeat = (struct rs_repeat){ 0 };
}

void rs_repeat_name_target(struct rs_repeat *repeat, struct rs_target *target)
{
	if (repeat->comm < 0)
		repeat->comm = rs_proc_open(target->dir, 0, "comm");
	rs_proc_read_name(repeat->comm, target->name, sizeof target->name);
}

void rs_repeat_take_space(struct rs_repeat *repeat, struct rs_space *last)
{
	rs_space_close(&repeat->space);
	repeat->space = *last;
	*last = RS_NO_SPACE;
}

void rs_repeat_hint(struct rs_repeat *repeat, struct rs_range pages)
{
	if (pages.start % RS_PAGE == 0 && pages.end % RS_PAGE == 0 &&
	    rs_ranges_size(&repeat->hints) + rs_range_size(pages) <= MOST_HINTED)
		rs_ranges_add(&repeat->hints, pages); /* without it, they are fetched */
}

/* Gives back the pages that only an earlier, larger image needed. */
static void trim_room(struct rs_repeat *repeat)
{
	size_t used = rs_align_up(ROOM - repeat->rest.left, RS_PAGE);

	repeat->touched = rs_max(repeat->touched, used);
	if (repeat->touched > 2 * used + SPARE_ROOM &&
	    madvise(repeat->room + used, repeat->touched - used, MADV_REMOVE) == 0)
		repeat->touched = used;
}

int rs_repeat_prepare(struct attempt *attempt, struct rs_error *err)
{
	struct rs_repeat *repeat = attempt->plan->repeat;
	size_t threads = rs_proc_count_threads(attempt->plan->target->tasks) + SPARE_THREADS;

	if (rs_budget_decide(attempt, ROOM - repeat->rest.left, 0, err) < 0)
		return err->code;
	trim_room(repeat);
	if (++repeat->holds % HINTS_LAST == 0)
		repeat->hints.count = 0;
	attempt->arena = (struct rs_arena){ .at = repeat->room, .left = ROOM };
	attempt->copy.jobs = 1; /* to start and await a thread takes what it would save */
	attempt->copy.pair = attempt->plan->jobs > 1 ? &attempt->plan->pair : NULL;
	attempt->image->vector_layout = repeat->vector_layout;
	/* As in any capture of stacks, no page is pinned. */
	if (!rs_ranges_add(&attempt->survey.space.unpinned, (struct rs_range){ 0, UINT64_MAX }) ||
	    !rs_array_reserve(&attempt->image->threads, threads))
		return rs_fail_memory(err);
	return rs_stop_reserve(&attempt->stop, threads, err);
}

/* An exec ends every thread but one, and gives that the id of the process. So the files of any
 * other thread are those of today's program, or else its mappings cannot be read through them. */
bool rs_repeat_reuse_space(struct attempt *attempt, pid_t tid)
{
	struct rs_repeat *repeat = attempt->plan->repeat;

	if (!repeat || repeat->holds == 1 || repeat->space.tid != tid ||
	    tid == attempt->plan->target->pid)
		return false;
	*attempt->space = repeat->space;
	repeat->space = RS_NO_SPACE;
	if (attempt->space->maps < 0)
		attempt->space->maps = rs_proc_open(attempt->space->dir, 0, "maps");
	memcpy(attempt->image->auxv, repeat->auxv, sizeof repeat->auxv);
	return true;
}

/* What cannot be had is no gap, since it may be of no use any more. */
static bool follow_hint(struct attempt *attempt, struct rs_range hint)
{
	struct rs_image *image = attempt->image;
	const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, hint.start);

	if (!mapping || rs_mapping_is_device(mapping))
		return true;
	RS_CLEANUP(rs_reading_end) struct rs_reading reading = { .space = attempt->space };
	struct rs_range rest = rs_range_overlap(hint, mapping->range);

	for (struct rs_extent run; rs_memory_next(&image->memory, &rest, &run);) {
		size_t size = rs_range_size(run.range);
		uint8_t *bytes =
			run.content == RS_MISSING ? rs_arena_take(&attempt->arena, size) : NULL;

		if (!bytes)
			continue;
		size = rs_reading_copy(&reading, run.range.start, bytes, size);
		run.range.end = run.range.start + rs_align_down(size, RS_PAGE);
		if (!rs_memory_add(&image->memory,
				   (struct rs_extent){ run.range, RS_PRESENT, bytes }))
			return false;
	}
	return true;
}

int rs_repeat_finish(struct attempt *attempt, struct rs_error *err)
{
	struct rs_repeat *repeat = attempt->plan->repeat;

	for (size_t i = 0; i < repeat->hints.count; i++)
		if (!follow_hint(attempt, repeat->hints.at[i]))
			return rs_fail_memory(err);
	repeat->rest = attempt->arena;
	memcpy(repeat->auxv, attempt->image->auxv, sizeof repeat->auxv);
	rs_space_close(&repeat->space);
	if (attempt->plan->target->pid_depth == 0)
		return RS_OK;
	int status =
		rs_roster_call(&repeat->roster, attempt->plan->target, &attempt->image->threads);

	if (status == RS_EAGAIN)
		return rs_stop_changed(&attempt->stop, err);
	return status < 0 ? rs_fail_memory(err) : RS_OK;
}
