#include "daemon/session.h"

#include <string.h>

#include "base/team.h"
#include "daemon/eager_unwind.h"
#include "daemon/relay.h"

enum {
	MOST_CAPTURES_OF_STACKS = 4,
	MOST_CAPTURES_OF_HEAP = 24,
	MOST_ALIKE = 3 /* a heap that stays unsettled at one address is corrupt */
};

struct eager_frames {
	RS_ARRAY_OF(struct rs_frames); /* one for each thread */
};

/* One request, over as many captures as the analyser asks for. */
struct job {
	const struct rootscan_capture_opts *opts;
	struct rs_capture_plan plan;
	struct rs_capture_cost cost;
	struct eager_frames eager;
	struct rs_progress progress;
	struct rs_exit_watch watch;
	struct rs_progress watching;
};

static void free_eager(struct eager_frames *eager)
{
	for (size_t i = 0; i < eager->count; i++)
		rs_array_free(&eager->at[i]);
	rs_array_free(eager);
}

static void free_job(struct job *job)
{
	rs_array_free(&job->plan.selected);
	rs_ranges_free(&job->plan.ranges);
	free_eager(&job->eager);
	rs_exit_watch_free(&job->watch);
}

static int unwind_eagerly(void *context, const struct rs_image *image, struct rs_error *err)
{
	struct eager_frames *eager = context;

	free_eager(eager);
	for (size_t i = 0; i < image->threads.count; i++) {
		const struct rs_thread *thread = &image->threads.at[i];

		if (!rs_array_push(eager, (struct rs_frames){ .cut_short = true }))
			return rs_fail_memory(err);
		if (!thread->context.partial &&
		    rs_unwind_eagerly(thread->tid, &eager->at[i], err) < 0)
			return err->code;
	}
	return RS_OK;
}

static int check_request(const struct rs_settings *settings,
			 const struct rs_capture_request *request, struct rs_error *err)
{
	const struct rootscan_capture_opts *opts = &request->opts;

	if (request->pid <= 0)
		return rs_fail(err, RS_EINVAL, "%d is no PID; give a positive number",
			       request->pid);
	if (opts->max_pause_us > settings->longest_pause_us)
		return rs_fail(err, RS_ELIMIT,
			       "this daemon allows pauses of at most %.10g s; lower --max-pause",
			       (double)settings->longest_pause_us / 1e6);
	if ((opts->flags & ROOTSCAN_CAPTURE_EAGER_UNWIND) && !settings->private_daemon)
		return rs_fail(
			err, RS_EDENIED,
			"eager unwinding parses a target's files with the tracer's rights, so "
			"only a private daemon offers it; leave out --socket");
	if ((opts->flags & ROOTSCAN_CAPTURE_AT_EXIT) && !settings->private_daemon)
		return rs_fail(err, RS_EDENIED,
			       "a process that is watched until it exits may execute a set-uid "
			       "program, so "
			       "only a private daemon offers that; leave out --socket");
	if ((opts->flags & ROOTSCAN_CAPTURE_AT_EXIT) && opts->thread_count > 0)
		return rs_fail(err, RS_EINVAL,
			       "a capture at exit takes all threads; leave out --thread");
	if ((opts->flags & ROOTSCAN_CAPTURE_ALL_MEMORY) && opts->thread_count > 0)
		return rs_fail(err, RS_EINVAL,
			       "all memory can be copied only with all threads stopped; leave out "
			       "--thread");
	for (size_t i = 0; i < opts->range_count; i++)
		if (opts->ranges[i].start > opts->ranges[i].end)
			return rs_fail(err, RS_EINVAL,
				       "a range ends before it starts; swap its ends");
	return RS_OK;
}

static int select_threads(const struct rootscan_capture_opts *opts, struct rs_tids *selected,
			  struct rs_error *err)
{
	size_t distinct = 0;

	for (size_t i = 0; i < opts->thread_count; i++)
		if (!rs_array_push(selected, opts->threads[i]))
			return rs_fail_memory(err);
	rs_array_sort(selected, rs_tid_compare);
	for (size_t i = 0; i < selected->count; i++)
		if (i == 0 || selected->at[i] != selected->at[i - 1])
			selected->at[distinct++] = selected->at[i];
	selected->count = distinct;
	return RS_OK;
}

static int make_plan(struct rs_session *session, struct job *job, struct rs_error *err)
{
	const struct rootscan_capture_opts *opts = job->opts;

	if (opts->flags & ROOTSCAN_CAPTURE_PROGRESS)
		job->progress =
			(struct rs_progress){ rs_send_progress, &session->client, rs_now_us() };
	job->plan = (struct rs_capture_plan){
		.target = &session->target,
		.max_pause_us = opts->max_pause_us ? opts->max_pause_us
						   : session->settings->default_pause_us,
		.restart_timed_waits = opts->flags & ROOTSCAN_CAPTURE_RESTART_TIMED_WAITS,
		.debug_registers = opts->flags & ROOTSCAN_CAPTURE_DEBUG_REGISTERS,
		.all_memory = opts->flags & ROOTSCAN_CAPTURE_ALL_MEMORY,
		.progress = &job->progress,
		.jobs = rs_team_default_size(),
		.while_stopped =
			opts->flags & ROOTSCAN_CAPTURE_EAGER_UNWIND ? unwind_eagerly : NULL,
		.context = &job->eager,
	};
	if (opts->flags & ROOTSCAN_CAPTURE_AT_EXIT) {
		job->watch = (struct rs_exit_watch){ .target = &session->target,
						     .client = session->client.fd,
						     .restart_timed_waits =
							     job->plan.restart_timed_waits };
		job->watching = (struct rs_progress){ rs_send_progress, &session->client, 0 };
		job->plan.at_exit = &job->watch;
		job->plan.watching = &job->watching;
	}
	for (size_t i = 0; i < opts->range_count; i++)
		if (!rs_ranges_add(&job->plan.ranges,
				   (struct rs_range){ opts->ranges[i].start, opts->ranges[i].end }))
			return rs_fail_memory(err);
	return select_threads(opts, &job->plan.selected, err);
}

static int list_unchanging(const struct rs_mappings *mappings, struct rs_ranges *unchanging,
			   struct rs_error *err)
{
	unchanging->count = 0;
	for (size_t i = 0; i < mappings->count; i++) {
		const struct rs_mapping *mapping = &mappings->at[i];

		if ((mapping->access & (RS_READ | RS_WRITE | RS_SHARED)) == RS_READ &&
		    (rs_mapping_has_file(mapping) || strcmp(mapping->name, "[vdso]") == 0) &&
		    !rs_mapping_is_device(mapping) && !rs_ranges_add(unchanging, mapping->range))
			return rs_fail_memory(err);
	}
	return RS_OK;
}

static struct rootscan_summary summarise(const struct rs_image *image,
					 const struct rs_capture_cost *cost)
{
	return (struct rootscan_summary){ .pid = image->pid,
					  .name = image->name,
					  .snapshot = "copy",
					  .pause_us = cost->pause_us,
					  .stops = cost->stops,
					  .copied_bytes = cost->copied_bytes,
					  .threads = image->threads.count,
					  .restarted_waits = cost->restarted_waits,
					  .interrupted_waits = cost->interrupted_waits };
}

/* Captures, and starts an analyser on the image, which is then the analyser's alone. */
static int capture_for_analyser(struct rs_session *session, struct job *job, bool last,
				struct rs_error *err)
{
	RS_CLEANUP(rs_image_free) struct rs_image image = { 0 };
	uint64_t paused_before = job->cost.pause_us;

	rs_space_close(&session->space);
	if (rs_capture(&job->plan, &image, &session->space, &job->cost, err) < 0 ||
	    list_unchanging(&image.mappings, &session->unchanging, err) < 0)
		return err->code;
	if (job->opts->snapshot == ROOTSCAN_SNAPSHOT_FORK)
		rs_notes_remark(&image.notes, "snapshot-fallback",
				"copied instead of forking: this daemon makes no fork snapshots");

	struct rs_analysis analysis = { .subject.image = &image,
					.client = &session->client,
					.capture = summarise(&image, &job->cost),
					.eager_frames = job->eager.at,
					.progress = job->progress };
	uint64_t paused = job->cost.pause_us - paused_before;

	/* The limit is on all stops together, so another must be likely to fit in the rest. */
	job->plan.max_pause_us -= rs_min(paused, job->plan.max_pause_us);
	return rs_relay_start(session, &analysis, !last && job->plan.max_pause_us > 2 * paused,
			      err);
}

int rs_session_capture(struct rs_session *session, const struct rs_capture_request *request,
		       struct rs_error *err)
{
	RS_CLEANUP(free_job) struct job job = { .opts = &request->opts };

	if (check_request(session->settings, request, err) < 0 ||
	    make_plan(session, &job, err) < 0 ||
	    rs_target_open(&session->target, request->pid, err) < 0)
		return err->code;
	struct rs_recapture wanted = { .ranges = &job.plan.ranges };
	int left = job.plan.all_memory ? MOST_CAPTURES_OF_HEAP : MOST_CAPTURES_OF_STACKS;

	for (int alike = 1;; rs_relay_stop(session)) {
		uint64_t unsettled_before = wanted.unsettled_at;
		bool last = job.plan.at_exit || --left == 0 || alike == MOST_ALIKE;
		int status = capture_for_analyser(session, &job, last, err);

		if (status == RS_OK)
			status = rs_relay_answer(session, last ? NULL : &wanted, err);
		if (status != RS_RELAY_RECAPTURE)
			return status;
		alike = unsettled_before != 0 && wanted.unsettled_at == unsettled_before ? alike + 1
											 : 1;
	}
}

void rs_session_reset(struct rs_session *session)
{
	rs_relay_stop(session);
	rs_space_close(&session->space);
	rs_target_close(&session->target);
	rs_ranges_free(&session->unchanging);
}
