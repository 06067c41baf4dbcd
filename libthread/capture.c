#include "libthread/capture.h"

#include <errno.h>

#include "base/table.h"
#include "libthread/budget.h"
#include "libthread/deposits.h"
#include "libthread/files.h"
#include "libthread/filter_reader.h"
#include "libthread/fork.h"
#include "libthread/fork_capture.h"
#include "libthread/fork_hint.h"
#include "libthread/fork_safety.h"
#include "libthread/memory_plan.h"
#include "libthread/namespaces.h"
#include "libthread/pages.h"
#include "libthread/pause.h"
#include "libthread/registers.h"
#include "libthread/repeat.h"
#include "libthread/stack_plan.h"
#include "libthread/summons.h"
#include "libthread/survey.h"
#include "libthread/turn.h"

enum {
	ATTEMPTS = 8,
	SPARE_THREADS = 64
};

#define SPARE_BYTES (128 * RS_KIB)

/* Their names stay the space's until the image is finished. */
static int take_mappings(struct rs_image *image, const struct rs_space *space, struct rs_error *err)
{
	if (!rs_array_reserve(&image->mappings, space->mappings.count))
		return rs_fail_memory(err);
	image->mappings.count = space->mappings.count;
	memcpy(image->mappings.at, space->mappings.at,
	       space->mappings.count * sizeof *space->mappings.at);
	return RS_OK;
}

struct details {
	struct rs_space *space;
	struct rs_mapping_listing unpinned;
};

/* The advice to fork would otherwise walk all page tables again. */
static int take_detail(void *context, struct rs_cursor line, struct rs_error *err)
{
	struct details *details = context;
	struct rs_error ignored;

	if (rs_fork_check_details(line, &ignored) < 0)
		details->space->seemed_forkable = false;
	return rs_pages_list_if_chosen(&details->unpinned, line, err);
}

/* For stacks alone, the fast way is not worth a walk of all page tables. */
static int find_unpinned(struct rs_space *space, bool all_memory, struct rs_error *err)
{
	struct details details = { space,
				   { RS_MAPPINGS_SHARED_AND_HUGE, .listed = &space->unpinned } };

	space->seemed_forkable = all_memory;
	if (all_memory)
		return rs_space_read_details(space, take_detail, &details, err);
	return rs_ranges_add(&space->unpinned, (struct rs_range){ 0, UINT64_MAX })
		       ? RS_OK
		       : rs_fail_memory(err);
}

/* Gives the bytes that the stop is likely to copy, and refuses too many. */
static int measure(struct attempt *attempt, uint64_t *bytes, struct rs_error *err)
{
	const struct rs_capture_plan *plan = attempt->plan;
	struct rs_survey *survey = &attempt->survey;
	/* A hold's client frees what has no root, so it gets all of one instant. */
	struct rs_early *early = plan->keep_stopped ? NULL : &attempt->early;
	struct rs_notes ignored = { 0 };

	if (rs_survey_take(survey, plan->target, &plan->selected, err) < 0 ||
	    take_mappings(attempt->image, &survey->space, err) < 0)
		return err->code;
	if (attempt->fork)
		return rs_fork_measure(attempt, bytes, err);
	if (find_unpinned(&survey->space, plan->all_memory, err) < 0)
		return err->code;
	if ((plan->all_memory ? rs_outline_all(&survey->space, &survey->space.mappings,
					       plan->at_exit != NULL, early, &attempt->outline,
					       &ignored, err)
			      : rs_survey_measure(survey, &plan->ranges, bytes, err)) < 0)
		return err->code;
	if (plan->all_memory)
		*bytes = rs_memory_present_size(&attempt->outline);
	if (rs_budget_decide(attempt, *bytes, 0, err) < 0)
		return err->code;
	return rs_budget_check_pause(attempt, *bytes - rs_ranges_size(&attempt->early.untouched),
				     err);
}

/* Gives the pages that exist now their room. The stop plans anew, and finds most of it ready. */
static int prepare_mirror(struct attempt *attempt, struct rs_error *err)
{
	struct rs_image *image = attempt->image;

	if (!rs_mirror_place(&image->mirror, &attempt->outline, &attempt->copy.plan))
		return rs_fail_memory(err);
	rs_copy_fault_in(&attempt->copy, attempt->plan->progress);
	attempt->copy.plan.count = 0;
	return rs_early_copy(&attempt->early, &attempt->survey.space, &image->mirror,
			     &attempt->copy, attempt->plan->progress, err);
}

/* Everything that can be done while the process runs. */
static int prepare(struct attempt *attempt, struct rs_error *err)
{
	const struct rs_capture_plan *plan = attempt->plan;
	struct rs_survey *survey = &attempt->survey;
	struct rs_image *image = attempt->image;
	bool mirrored = plan->all_memory || attempt->fork;
	uint64_t bytes = 0;

	if (plan->repeat)
		return rs_repeat_prepare(attempt, err);
	if (measure(attempt, &bytes, err) < 0 || (mirrored && prepare_mirror(attempt, err) < 0))
		return err->code;
	if (mirrored)
		bytes = 0;
	rs_files_open(&survey->space, image);
	rs_vector_layout_of_cpu(&image->vector_layout);

	size_t threads = survey->threads.count + survey->threads.count / 8 + SPARE_THREADS;

	bytes += bytes / 8 + threads * image->vector_layout.useful_size + SPARE_BYTES;
	if (!rs_array_reserve(&image->threads, threads) ||
	    !rs_array_reserve(&attempt->wanted, threads + plan->ranges.count) ||
	    !rs_array_reserve(&attempt->copy.plan, threads) ||
	    !rs_arena_prepare(&attempt->arena, bytes))
		return rs_fail_memory(err);
	rs_fault_in((uint8_t *)image->threads.at, threads * sizeof *image->threads.at);
	return rs_stop_reserve(&attempt->stop, threads, err);
}

static int authorise(const struct attempt *attempt, struct rs_error *err)
{
	const struct rs_capture_plan *plan = attempt->plan;

	return plan->authorise
		       ? plan->authorise(plan->authority, rs_stop_witness(&attempt->stop)->tid, err)
		       : RS_OK;
}

/* Opened anew in the stop: the process may have replaced its program since the survey. Any thread
 * may do this. */
static int read_space(struct attempt *attempt, struct rs_error *err)
{
	struct rs_image *image = attempt->image;
	pid_t tid = rs_stop_witness(&attempt->stop)->tid;
	bool reused = rs_repeat_reuse_space(attempt, tid);
	int status = reused ? 0 : rs_space_open(attempt->space, tid);

	attempt->space->reader = attempt->plan->target->reader;
	if (!reused)
		rs_space_inherit(attempt->space, &attempt->survey.space);
	if (status == 0 && (rs_space_read_mappings(attempt->space, err) < 0 ||
			    take_mappings(image, attempt->space, err) < 0))
		return err->code;
	if (status < 0 || image->mappings.count == 0)
		return rs_fail_os(err, status < 0 ? -status : EACCES,
				  "cannot open the memory of thread %d", tid);
	if (!reused) {
		RS_AUTO_CLOSE int auxv = rs_proc_open(attempt->space->dir, 0, "auxv");

		rs_proc_read_all(auxv, image->auxv, sizeof image->auxv - 2 * sizeof *image->auxv);
	}
	/* Last, so that it covers what was opened and read, even if that thread is not stopped. */
	return authorise(attempt, err);
}

/* A failure to read may only mean that the threads were killed. */
static int explain_unread(const struct attempt *attempt, struct rs_error *err)
{
	rs_stop_check_intact(&attempt->stop, err);
	return err->code;
}

static int read_registers(struct attempt *attempt, struct rs_error *err)
{
	return rs_registers_capture(&attempt->stop, attempt->plan->debug_registers, attempt->image,
				    &attempt->arena, err);
}

struct halves {
	struct attempt *attempt;
	int status[2];
	struct rs_error err[2];
};

static void read_half(void *context, size_t member)
{
	struct halves *halves = context;

	halves->status[member] =
		(member == 0 ? read_registers : read_space)(halves->attempt, &halves->err[member]);
}

static int read_space_and_registers(struct attempt *attempt, struct rs_error *err)
{
	const struct rs_pair *pair = attempt->copy.pair;

	if (!pair || attempt->stop.tracees.count < RS_MANY_THREADS) {
		if (read_space(attempt, err) < 0)
			return explain_unread(attempt, err);
		if (attempt->fork && rs_fork_choose(attempt->fork, attempt->space, err) < 0)
			return err->code;
		return read_registers(attempt, err);
	}
	struct halves halves = { .attempt = attempt };

	/* Before the registers come to lie where the last hold's analyser can see them. */
	if (authorise(attempt, err) < 0)
		return explain_unread(attempt, err);
	pair->run(pair->owner, read_half, &halves);
	if (halves.status[0] == RS_OK && halves.status[1] == RS_OK)
		return RS_OK;
	*err = halves.err[halves.status[1] < 0];
	return explain_unread(attempt, err);
}

static int plan_copy(struct attempt *attempt, struct rs_error *err)
{
	struct rs_image *image = attempt->image;
	const struct rs_ranges *ranges = &attempt->plan->ranges;

	if (attempt->fork || attempt->plan->all_memory) {
		if ((attempt->fork ? rs_fork_and_outline(attempt, err)
				   : rs_outline_all(attempt->space, &image->mappings,
						    attempt->plan->at_exit != NULL, &attempt->early,
						    &attempt->outline, &image->notes, err)) < 0)
			return err->code;
		return rs_mirror_place(&image->mirror, &attempt->outline, &attempt->copy.plan)
			       ? rs_early_settle(&attempt->early, &image->mirror, &attempt->copy,
						 err)
			       : rs_fail_memory(err);
	}
	if (attempt->plan->list_memory &&
	    rs_outline_all(attempt->space, &image->mappings, false, NULL, &image->uncopied,
			   &image->notes, err) < 0)
		return err->code;
	for (size_t i = 0; i < image->threads.count; i++)
		if (!rs_stack_guess(&image->mappings, &image->threads.at[i], &attempt->wanted))
			return rs_fail_memory(err);
	for (size_t i = 0; i < ranges->count; i++)
		if (!rs_ranges_add(&attempt->wanted, ranges->at[i]))
			return rs_fail_memory(err);
	return rs_plan_ranges(&attempt->wanted, attempt->space, &attempt->arena, &attempt->copy,
			      err);
}

/* Gives the image its own copy of the text that its mappings' names point into. */
static int keep_mapping_names(struct attempt *attempt, struct rs_error *err)
{
	const struct rs_maps_text *text = &attempt->space->maps_text;
	struct rs_mappings *mappings = &attempt->image->mappings;
	char *kept = (char *)rs_arena_take(&attempt->arena, text->count);

	if (!kept)
		return rs_fail_memory(err);
	memcpy(kept, text->at, text->count);
	for (size_t i = 0; i < mappings->count; i++)
		mappings->at[i].name = kept + (mappings->at[i].name - text->at);
	return RS_OK;
}

struct rs_residence rs_capture_residence(int dir)
{
	struct rs_proc_text status;

	rs_proc_read(&status, dir, "status");
	return (struct rs_residence){ rs_proc_number(&status, "RssAnon", 10, 0) * RS_KIB,
				      rs_proc_number(&status, "RssFile", 10, 0) * RS_KIB,
				      rs_proc_number(&status, "RssShmem", 10, 0) * RS_KIB,
				      rs_proc_number(&status, "VmSwap", 10, 0) * RS_KIB };
}

static int finish(struct attempt *attempt, struct rs_error *err)
{
	const struct rs_target *target = attempt->plan->target;
	struct rs_image *image = attempt->image;

	image->pid = target->known_as;
	image->captured_at_us = rs_calendar_us();
	if (!attempt->plan->all_memory && !attempt->plan->repeat)
		image->residence = rs_capture_residence(attempt->space->dir);
	image->all_memory = attempt->plan->all_memory;
	memcpy(image->name, target->name, sizeof image->name);
	if (attempt->plan->objection)
		rs_notes_remark(&image->notes, "snapshot-fallback", "copied instead of forking: %s",
				attempt->plan->objection);
	/* We go by those names, so they must not lie where an analyser can write. */
	if (!attempt->plan->repeat && keep_mapping_names(attempt, err) < 0)
		return err->code;
	if (rs_copy_commit(&attempt->copy, image, err) < 0)
		return err->code;
	if (attempt->plan->repeat)
		return rs_repeat_finish(attempt, err);
	for (size_t i = 0; target->pid_depth == 0 && i < image->threads.count; i++)
		rs_survey_name_thread(&attempt->survey, target, &image->threads.at[i]);
	rs_files_open(attempt->space, image);
	return RS_OK;
}

static void account(const struct attempt *attempt, struct rs_capture_cost *cost)
{
	rs_capture_count_stop(cost, &attempt->stop);
	cost->copied_bytes += attempt->copy.bytes + attempt->child_copy.bytes;
	cost->forked = attempt->fork != NULL;
}

/* Threads that end right after the stop would leave no trace of their other ids. */
static int translate_ids(struct attempt *attempt, struct rs_error *err)
{
	const struct rs_target *target = attempt->plan->target;
	struct rs_image *image = attempt->image;

	for (size_t i = 0; i < image->notes.count; i++)
		if (image->notes.at[i].tid != 0)
			image->notes.at[i].tid = rs_pid_at_depth(
				target->tasks, image->notes.at[i].tid, target->pid_depth);
	for (struct rs_thread *thread = image->threads.at;
	     !attempt->plan->repeat && thread < rs_array_end(&image->threads); thread++) {
		rs_survey_name_thread(&attempt->survey, target, thread);
		thread->tid = rs_pid_at_depth(target->tasks, thread->tid, target->pid_depth);
		if (thread->tid == 0)
			return rs_stop_changed(&attempt->stop, err);
	}
	return RS_OK;
}

static int hand_over(struct attempt *attempt, struct rs_error *err)
{
	struct rs_capture_cost so_far = *attempt->earlier;

	if (finish(attempt, err) < 0 || rs_stop_check_intact(&attempt->stop, err) < 0)
		return err->code;
	account(attempt, &so_far);
	so_far.pause_us += rs_now_us() - attempt->stop.began_us;
	attempt->handed_over = true;
	return attempt->plan->keep_stopped(attempt->plan->keeper, &attempt->stop, &so_far, err);
}

static int copy_while_stopped(void *context, struct rs_error *err)
{
	struct attempt *attempt = context;
	const struct rs_capture_plan *plan = attempt->plan;

	if (read_space_and_registers(attempt, err) < 0)
		return err->code;
	if (plan->all_memory) /* it must agree with the pages; otherwise it can wait */
		attempt->image->residence = rs_capture_residence(attempt->space->dir);
	if ((plan->all_memory || plan->list_memory) &&
	    rs_deposits_read(attempt->space, attempt->image, err) < 0)
		return err->code;
	if (plan->caller.tid != 0 && !rs_array_push(&attempt->image->threads, plan->caller))
		return rs_fail_memory(err);
	if (plan_copy(attempt, err) < 0 ||
	    rs_budget_check_size(attempt, rs_memory_present_size(&attempt->copy.plan), err) < 0 ||
	    rs_copy_run(&attempt->copy, attempt->space, &attempt->stop, err) < 0 ||
	    (plan->while_stopped && plan->while_stopped(plan->context, attempt->image, err) < 0) ||
	    (plan->target->pid_depth > 0 && translate_ids(attempt, err) < 0))
		return err->code;
	return plan->keep_stopped && !attempt->fork ? hand_over(attempt, err) : RS_OK;
}

static int pause_in_turn(struct attempt *attempt, struct rs_error *err)
{
	const struct rs_capture_plan *plan = attempt->plan;

	if (plan->at_exit)
		return rs_pause_here(&attempt->stop, copy_while_stopped, attempt, err);
	RS_AUTO_CLOSE int turn =
		rs_turn_take_again(plan->target, plan->repeat ? &plan->repeat->turn : &(int){ -1 },
				   plan->longest_wait_us, err);

	if (turn < 0)
		return turn;
	if (plan->before_stop && plan->before_stop(plan->context, err) < 0)
		return err->code;
	if (attempt->fork)
		return rs_fork_pause(attempt->fork, &attempt->stop, copy_while_stopped, attempt,
				     attempt->earlier, err);
	int status = (plan->repeat ? rs_pause_here : rs_pause)(&attempt->stop, copy_while_stopped,
							       attempt, err);

	if (plan->repeat && (plan->repeat->left_tracees = !rs_stop_left_none()))
		rs_turn_end_after_thread(&turn);
	else if (plan->repeat)
		rs_turn_end(&turn, &plan->repeat->turn);
	if (status == RS_EAGAIN && attempt->handed_over)
		return rs_fail(err, RS_ENOPROCESS,
			       "process %d (%s) was killed or replaced its program during the "
			       "hold; discard what was learnt",
			       plan->target->known_as, plan->target->name);
	return status;
}

static void free_attempt(struct attempt *attempt)
{
	rs_fork_free(attempt->fork);
	rs_array_free(&attempt->inherited);
	rs_copy_free(&attempt->child_copy);
	rs_survey_free(&attempt->survey);
	rs_stop_free(&attempt->stop);
	rs_ranges_free(&attempt->wanted);
	rs_array_free(&attempt->outline);
	rs_early_free(&attempt->early);
	rs_copy_free(&attempt->copy);
}

static int check_once(const struct rs_capture_plan *plan, size_t *threads, uint64_t *bytes,
		      struct rs_error *err)
{
	RS_CLEANUP(rs_image_free) struct rs_image image = { 0 };
	RS_CLEANUP(free_attempt)
	struct attempt attempt = { .plan = plan, .image = &image, .survey.space = RS_NO_SPACE };
	struct rs_proc_text status;

	if (plan->fork && !(attempt.fork = rs_fork_new(plan)))
		return rs_fail_memory(err);
	if (measure(&attempt, bytes, err) < 0) {
		if (err->code == RS_EAGAIN)
			err->code = RS_EBUSY;
		return err->code;
	}
	*threads = attempt.survey.threads.count;
	rs_proc_read(&status, attempt.survey.space.dir, "status");
	return rs_proc_number(&status, "TracerPid", 10, 0) != 0
		       ? rs_target_refused(plan->target, attempt.survey.space.tid, err)
		       : RS_OK;
}

int rs_capture_check(const struct rs_capture_plan *plan, size_t *threads, uint64_t *bytes,
		     struct rs_error *objection, struct rs_error *err)
{
	struct rs_capture_plan copying = *plan;
	int status = check_once(plan, threads, bytes, err);

	if (status != RS_EUNSUPPORTED || !plan->fork)
		return status;
	*objection = *err;
	copying.fork = false;
	copying.objection = objection->message;
	return check_once(&copying, threads, bytes, err);
}

static int capture_once(const struct rs_capture_plan *plan, struct rs_image *image,
			struct rs_space *space, struct rs_capture_cost *cost, struct rs_error *err)
{
	struct attempt attempt = {
		.plan = plan,
		.image = image,
		.space = space,
		.survey.space = RS_NO_SPACE,
		.stop = { .target = plan->target,
			  .selected = plan->selected,
			  .spared = plan->spared,
			  .watched = plan->at_exit != NULL,
			  .max_pause_us = plan->max_pause_us,
			  .restart_timed_waits = plan->restart_timed_waits,
			  .ends_timed_waits = cost->restart_is_forbidden },
		.arena.image = image,
		.earlier = cost,
		.copy.jobs = plan->jobs,
		.fork = plan->fork ? rs_fork_new(plan) : NULL,
		.child_copy.jobs = plan->jobs,
	};
	int status = plan->fork && !attempt.fork ? rs_fail_memory(err) : prepare(&attempt, err);

	if (status == RS_OK)
		status = pause_in_turn(&attempt, err);
	if (status == RS_OK && !attempt.handed_over)
		status = finish(&attempt, err);
	if (status == RS_OK && attempt.fork) {
		struct rs_capture_cost so_far = *cost;

		account(&attempt, &so_far);
		status = rs_fork_read_child(&attempt, &so_far, err);
	}
	bool child_lives = status == RS_OK && attempt.fork && attempt.streamed;

	if (child_lives)
		rs_fork_keep(attempt.fork, cost);
	else if (attempt.fork)
		rs_fork_end(attempt.fork, cost);
	if (cost->why_zombie[0] != '\0')
		rs_notes_remark(&image->notes, "snapshot-zombie",
				"the snapshot's child stays a zombie until the process ends: %s",
				cost->why_zombie);
	account(&attempt, cost);
	if (child_lives) {
		*plan->living_child = attempt.fork;
		attempt.fork = NULL;
	}
	free_attempt(&attempt);
	if (status < 0) {
		rs_image_free(image);
		rs_space_close(space);
	}
	return status;
}

struct last_capture {
	const struct rs_capture_plan *plan;
	struct rs_image *image;
	struct rs_space *space;
	struct rs_capture_cost *cost;
};

static int capture_ending(void *context, struct rs_error *err)
{
	const struct last_capture *last = context;

	return capture_once(last->plan, last->image, last->space, last->cost, err);
}

static int capture_running(const struct rs_capture_plan *plan, struct rs_image *image,
			   struct rs_space *space, struct rs_capture_cost *cost,
			   struct rs_error *err)
{
	for (int i = 0; i < ATTEMPTS; i++) {
		int status = capture_once(plan, image, space, cost, err);

		/* A dead main thread refuses too, and an exec may give its id to a live one before
		 * we see why. A true refusal lasts. */
		if (status != RS_EAGAIN && status != RS_EDENIED)
			return status;
	}
	if (err->code == RS_EAGAIN) /* to a client, that means that it should poll */
		err->code = RS_EBUSY;
	return err->code;
}

int rs_capture(const struct rs_capture_plan *plan, struct rs_image *image, struct rs_space *space,
	       struct rs_capture_cost *cost, struct rs_error *err)
{
	uint64_t paused_before = cost->pause_us;

	*space = RS_NO_SPACE;
	if (plan->repeat) {
		cost->restart_is_forbidden |= plan->repeat->restart_is_forbidden;
		return capture_once(plan, image, space, cost, err);
	}
	if (plan->at_exit)
		return rs_exit_watch_capture(plan->at_exit, capture_ending,
					     &(struct last_capture){ plan, image, space, cost },
					     image, err);
	/* A fork reads filters anyway, and a process that holds itself knows its own. */
	if (!plan->fork && cost->stops == 0 && plan->spared.count == 0)
		rs_filter_reader_foresee_restart(plan, cost);
	int status = capture_running(plan, image, space, cost, err);

	if (status == RS_OK)
		rs_fork_hint(plan, space, cost->pause_us, image);
	if (status != RS_EUNSUPPORTED || !plan->fork)
		return status;
	/* In a stop of its own, so that the room for the copy can be faulted in first. */
	const struct rs_error objection = *err;
	struct rs_capture_plan copying = *plan;

	copying.fork = false;
	copying.objection = objection.message;
	copying.max_pause_us -= rs_min(cost->pause_us - paused_before, plan->max_pause_us);
	return capture_running(&copying, image, space, cost, err);
}
