#include "libthread/survey.h"

#include <errno.h>

#include "arch/arch.h"
#include "libthread/stack_plan.h"

/* What we allow for a stack of which /proc tells nothing. */
#define UNKNOWN_STACK (64 * RS_KIB)
#define DEEPEST_LIKELY_STACK (8 * RS_MIB)
/* Threads may be so short-lived that all of a listing have ended before we get to them. */
enum {
	LISTINGS = 100
};

static bool is_32_bit(const struct rs_mappings *mappings)
{
	return mappings->at[mappings->count - 1].range.end <= UINT64_C(1) << 32;
}

/* Reads the mappings through one thread; leaves them empty if that one has ended. */
static int look_through(struct rs_survey *survey, const struct rs_target *target, pid_t tid,
			struct rs_error *err)
{
	rs_space_close(&survey->space);
	int status = rs_space_open(&survey->space, tid);

	survey->space.reader = target->reader;
	if (status == 0)
		return rs_space_read_mappings(&survey->space, err);
	if (status == -ESRCH || status == -ENOENT ||
	    rs_proc_state_is_dead(rs_proc_thread_state(target->tasks, tid)))
		return RS_OK;
	if (status == -EACCES || status == -EPERM)
		return rs_target_refused(target, tid, err);
	return rs_fail_os(err, -status, "cannot open the memory of process %d", target->known_as);
}

static int find_mappings(struct rs_survey *survey, const struct rs_target *target,
			 struct rs_tids *tids, struct rs_error *err)
{
	const struct rs_mappings *mappings = &survey->space.mappings;

	for (int listing = 0; listing < LISTINGS; listing++) {
		if (rs_proc_list_threads(target->tasks, tids) == -ENOMEM)
			return rs_fail_memory(err);
		for (size_t i = 0; i < tids->count; i++) {
			/* The oldest thread is the likeliest to last; failing that, the newest. */
			pid_t tid = tids->at[i == 0 ? 0 : tids->count - i];

			if (look_through(survey, target, tid, err) < 0)
				return err->code;
			if (mappings->count > 0)
				return is_32_bit(mappings) ? rs_target_not_64_bit(target, err)
							   : RS_OK;
		}
	}
	return rs_target_ended(target, err);
}

static int check_selection(const struct rs_target *target, const struct rs_tids *selected,
			   struct rs_error *err)
{
	for (size_t i = 0; i < selected->count; i++)
		if (rs_proc_state_is_dead(rs_proc_thread_state(target->tasks, selected->at[i])))
			return rs_target_lacks_thread(target, selected->at[i], err);
	return RS_OK;
}

static int survey_threads(struct rs_survey *survey, const struct rs_target *target,
			  const struct rs_tids *tids, struct rs_error *err)
{
	for (size_t i = 0; i < tids->count; i++) {
		struct rs_thread thread = { .tid = tids->at[i] };
		struct rs_proc_text text;

		rs_proc_thread_name(target->tasks, thread.tid, thread.name, sizeof thread.name);
		rs_proc_read(&text, target->tasks, "%d/syscall", thread.tid);
		rs_proc_parse_syscall(&text, &thread.context);
		if (!rs_array_push(&survey->threads, thread))
			return rs_fail_memory(err);
	}
	rs_array_sort(&survey->threads, rs_tid_compare);
	return RS_OK;
}

int rs_survey_take(struct rs_survey *survey, const struct rs_target *target,
		   const struct rs_tids *selected, struct rs_error *err)
{
	RS_AUTO_FREE struct rs_tids tids = { 0 };

	if (find_mappings(survey, target, &tids, err) < 0 ||
	    check_selection(target, selected, err) < 0)
		return err->code;
	return survey_threads(survey, target, selected->count > 0 ? selected : &tids, err);
}

int rs_survey_measure(const struct rs_survey *survey, const struct rs_ranges *ranges,
		      uint64_t *bytes, struct rs_error *err)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges wanted = { 0 };
	const struct rs_mappings *mappings = &survey->space.mappings;
	uint64_t unknown = 0;

	for (size_t i = 0; i < ranges->count; i++)
		if (!rs_ranges_add(&wanted, ranges->at[i]))
			return rs_fail_memory(err);
	for (size_t i = 0; i < survey->threads.count; i++) {
		uint64_t sp = rs_sp(&survey->threads.at[i].context);
		struct rs_range stack = { rs_hot_end(sp), rs_mappings_area(mappings, sp).end };

		if (rs_range_size(stack) == 0 || rs_range_size(stack) > DEEPEST_LIKELY_STACK)
			unknown += UNKNOWN_STACK;
		else if (!rs_ranges_add(&wanted, stack))
			return rs_fail_memory(err);
	}
	int status = rs_measure_ranges(&wanted, &survey->space, mappings, bytes, err);

	*bytes += unknown;
	return status;
}

void rs_survey_name_thread(const struct rs_survey *survey, const struct rs_target *target,
			   struct rs_thread *thread)
{
	const struct rs_thread *seen = bsearch(thread, survey->threads.at, survey->threads.count,
					       sizeof *thread, rs_tid_compare);

	if (seen)
		memcpy(thread->name, seen->name, sizeof thread->name);
	else
		rs_proc_thread_name(target->tasks, thread->tid, thread->name, sizeof thread->name);
}

void rs_survey_free(struct rs_survey *survey)
{
	rs_space_close(&survey->space);
	rs_array_free(&survey->threads);
}
