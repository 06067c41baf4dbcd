#include "libthread/stack_plan.h"

#include "arch/arch.h"
#include "libthread/memory_plan.h"
#include "libthread/pages.h"

/* The C library's TCB starts at the thread pointer, and is smaller than this. */
#define TCB_SIZE RS_PAGE
#define DEEPEST_PTHREAD_STACK RS_GIB
#define USUAL_PTHREAD_STACK (8 * RS_MIB)
#define USUAL_FOREIGN_STACK (256 * RS_KIB)
/* Below this, asking which pages exist costs more than copying them all. */
#define WORTH_ASKING (64 * RS_KIB)

static bool want(struct rs_ranges *wanted, struct rs_range area, uint64_t start, uint64_t end)
{
	return rs_ranges_add(wanted, rs_range_overlap(area, (struct rs_range){ start, end }));
}

/* The stack that a thread was born with, when it runs on another: we cannot tell how much of it
 * is in use. */
static bool want_home(const struct rs_mappings *mappings, const struct rs_thread *thread,
		      struct rs_ranges *wanted)
{
	uint64_t pointer = rs_thread_pointer(&thread->context);
	const struct rs_mapping *main =
		thread->main ? rs_mappings_named(mappings, "[stack]") : NULL;

	if (main)
		return rs_ranges_add(wanted, rs_mappings_area(mappings, main->range.start));
	return want(wanted, rs_mappings_area(mappings, pointer),
		    pointer - rs_min(pointer, USUAL_PTHREAD_STACK), pointer + TCB_SIZE);
}

static bool holds_main_stack(const struct rs_mappings *mappings, struct rs_range area)
{
	for (size_t i = rs_array_search(mappings, area.start);
	     i < mappings->count && mappings->at[i].range.start < area.end; i++)
		if (strcmp(mappings->at[i].name, "[stack]") == 0)
			return true;
	return false;
}

bool rs_stack_guess(const struct rs_mappings *mappings, const struct rs_thread *thread,
		    struct rs_ranges *wanted)
{
	uint64_t sp = rs_sp(&thread->context);
	uint64_t pointer = rs_thread_pointer(&thread->context);
	struct rs_range area = rs_mappings_area(mappings, sp);

	if (sp == 0) /* a worker of the kernel's, such as io_uring has */
		return true;
	if (rs_range_holds(area, pointer) && pointer > sp && pointer - sp <= DEEPEST_PTHREAD_STACK)
		return want(wanted, area, rs_hot_end(sp), pointer + TCB_SIZE);
	/* The main thread's TCB is not on its stack, but leads to those of ended threads. */
	if (thread->main &&
	    !want(wanted, rs_mappings_area(mappings, pointer), pointer, pointer + TCB_SIZE))
		return false;
	if (holds_main_stack(mappings, area))
		return want(wanted, area, rs_hot_end(sp), area.end);
	return want(wanted, area, rs_hot_end(sp), sp + USUAL_FOREIGN_STACK) &&
	       want_home(mappings, thread, wanted);
}

static void round_to_pages(struct rs_ranges *ranges)
{
	for (size_t i = 0; i < ranges->count; i++) {
		struct rs_range *range = &ranges->at[i];

		range->start = rs_align_down(range->start, RS_PAGE);
		range->end = rs_align_up(rs_min(range->end, INT64_MAX), RS_PAGE);
	}
	rs_ranges_normalise(ranges);
}

static int sort_pages(struct rs_range range, const struct rs_mapping *mapping,
		      const struct rs_space *space, struct rs_memory *plan, struct rs_error *err)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges existing = { 0 };

	if (rs_mapping_is_device(mapping))
		return RS_OK;
	if (rs_range_size(range) <= WORTH_ASKING || rs_mapping_has_file(mapping))
		return rs_memory_add(plan, (struct rs_extent){ range, RS_PRESENT, NULL })
			       ? RS_OK
			       : rs_fail_memory(err);
	if (rs_pages_existing(space, range, RS_PAGES_ALL, &existing, err) < 0)
		return err->code;
	return rs_outline_with_zeroes(plan, range, &existing) ? RS_OK : rs_fail_memory(err);
}

/* Makes a plan whose extents have no room yet. */
static int outline(struct rs_ranges *wanted, const struct rs_space *space,
		   const struct rs_mappings *mappings, struct rs_memory *plan, struct rs_error *err)
{
	round_to_pages(wanted);
	for (size_t i = 0; i < wanted->count; i++) {
		struct rs_range range = wanted->at[i];

		for (size_t m = rs_array_search(mappings, range.start);
		     m < mappings->count && mappings->at[m].range.start < range.end; m++)
			if (sort_pages(rs_range_overlap(range, mappings->at[m].range),
				       &mappings->at[m], space, plan, err) < 0)
				return err->code;
	}
	return RS_OK;
}

int rs_plan_ranges(struct rs_ranges *wanted, const struct rs_space *space, struct rs_arena *arena,
		   struct rs_copy *copy, struct rs_error *err)
{
	if (outline(wanted, space, &space->mappings, &copy->plan, err) < 0)
		return err->code;
	for (size_t i = 0; i < copy->plan.count; i++) {
		struct rs_extent *extent = &copy->plan.at[i];

		if (extent->content != RS_PRESENT)
			continue;
		extent->bytes = rs_arena_take(arena, rs_range_size(extent->range));
		if (!extent->bytes)
			return rs_fail_memory(err);
	}
	return RS_OK;
}

int rs_measure_ranges(struct rs_ranges *wanted, const struct rs_space *space,
		      const struct rs_mappings *mappings, uint64_t *bytes, struct rs_error *err)
{
	RS_AUTO_FREE struct rs_memory plan = { 0 };
	int status = outline(wanted, space, mappings, &plan, err);

	*bytes = rs_memory_present_size(&plan);
	return status;
}
