#include "daemon/session.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/team.h"
#include "daemon/eager_unwind.h"
#include "daemon/open_files.h"
#include "daemon/relay.h"
#include "daemon/request.h"
#include "daemon/request_log.h"
#include "libthread/headroom.h"

enum {
	MOST_CAPTURES_OF_STACKS = 4,
	MOST_CAPTURES_OF_HEAP = 24,
	MOST_PRECISE_HOLDS = 4,
	LONGEST_RESPITE_MS = 100,
	MOST_ALIKE = 3 /* a heap that stays unsettled at one address is corrupt */
};

struct eager_frames {
	RS_ARRAY_OF(struct rs_frames); /* one for each thread */
};

/* One request, over as many captures as the analyser asks for. */
struct job {
	const struct rootscan_capture_opts *opts;
	struct rs_session *session;
	bool hold;
	enum rs_precise_stage precise;
	int holds_left; /* of those for precise roots */
	uint64_t last_hold_us;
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
	rs_request_free_plan(&job->plan);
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
		    rs_unwind_eagerly(thread->tid, &image->mappings, &eager->at[i], err) < 0)
			return err->code;
	}
	return RS_OK;
}

/* Gives the plan what the job's flags need of us. */
static void add_hooks(struct rs_session *session, struct job *job)
{
	uint64_t flags = job->opts->flags;

	if (flags & ROOTSCAN_CAPTURE_PROGRESS)
		job->progress =
			(struct rs_progress){ rs_send_progress, &session->client, rs_now_us() };
	job->plan.progress = &job->progress;
	if ((flags & ROOTSCAN_CAPTURE_PRECISE) && !job->hold && !job->plan.all_memory)
		job->precise = RS_PRECISE_REHEARSAL;
	if (flags & ROOTSCAN_CAPTURE_EAGER_UNWIND) {
		job->plan.while_stopped = unwind_eagerly;
		job->plan.context = &job->eager;
	}
	if (flags & ROOTSCAN_CAPTURE_AT_EXIT) {
		job->watch = (struct rs_exit_watch){ .target = &session->target,
						     .client = session->client.fd,
						     .restart_timed_waits =
							     job->plan.restart_timed_waits };
		job->watching = (struct rs_progress){ rs_send_progress, &session->client, 0 };
		job->plan.at_exit = &job->watch;
		job->plan.watching = &job->watching;
	}
}

static int list_fetchable(struct rs_session *session, const struct rs_mappings *mappings,
			  struct rs_error *err)
{
	session->unchanging.count = session->readable.count = 0;
	for (const struct rs_mapping *mapping = mappings->at;
	     mapping < mappings->at + mappings->count; mapping++) {
		bool unchanging =
			(mapping->access & (RS_READ | RS_WRITE)) == RS_READ &&
			(!(mapping->access & RS_SHARED) || rs_mapping_is_assembly(mapping)) &&
			(rs_mapping_has_file(mapping) || strcmp(mapping->name, "[vdso]") == 0);

		if (!rs_mapping_is_device(mapping) &&
		    (!rs_ranges_add(&session->readable, mapping->range) ||
		     (unchanging && !rs_ranges_add(&session->unchanging, mapping->range))))
			return rs_fail_memory(err);
	}
	return RS_OK;
}

static struct rootscan_summary summarise(const struct rs_target *target, size_t threads,
					 const struct rs_capture_cost *cost)
{
	return (struct rootscan_summary){ .complete = 1,
					  .pid = target->known_as,
					  .name = target->name,
					  .snapshot = cost->forked ? "fork" : "copy",
					  .origin = "live",
					  .pause_us = cost->pause_us,
					  .stops = cost->stops,
					  .copied_bytes = cost->copied_bytes,
					  .threads = threads,
					  .restarted_waits = cost->restarted_waits,
					  .interrupted_waits = cost->interrupted_waits };
}

/* For an answer that no analyser gives. */
static int send_summary(struct rs_session *session, size_t threads,
			const struct rs_capture_cost *cost, struct rs_error *err)
{
	struct rootscan_summary summary = summarise(&session->target, threads, cost);

	return rs_channel_send(&session->client, ROOTSCAN_RECORD_SUMMARY, &summary, -1, err);
}

/* Captures, and starts an analyser on the image, which is then the analyser's alone. */
static int capture_for_analyser(struct rs_session *session, struct job *job, bool last,
				struct rs_error *err)
{
	RS_CLEANUP(rs_image_free) struct rs_image image = { 0 };
	uint64_t paused_before = job->cost.pause_us;

	rs_space_close(&session->space);
	bool hold = job->hold || job->precise == RS_PRECISE_HOLD;
	int status = hold ? rs_hold_begin(&session->hold, &job->plan, &image, &session->space,
					  &job->cost, err)
			  : rs_capture(&job->plan, &image, &session->space, &job->cost, err);

	session->pause_us = job->cost.pause_us;
	if (rs_open_files_need(session->client.fd, RS_OPEN_FILES_OF_STEP, err) < 0 || status < 0 ||
	    list_fetchable(session, &image.mappings, err) < 0)
		return err->code;

	struct rs_analysis analysis = {
		.subject.image = &image,
		.client = &session->client,
		.capture = summarise(&session->target, image.threads.count, &job->cost),
		.held = hold,
		.some_threads = job->plan.selected.count > 0,
		.dotnet = { .stage = job->precise, .may_retry = job->holds_left > 0 },
		.jobs = job->plan.jobs,
		.eager_frames = job->eager.at,
		.progress = job->progress
	};
	uint64_t paused = job->cost.pause_us - paused_before;

	job->last_hold_us = paused;
	/* The limit is on all stops together, so another must be likely to fit in the rest. */
	job->plan.max_pause_us -= rs_min(paused, job->plan.max_pause_us);
	return rs_relay_start(session, &analysis, !last && job->plan.max_pause_us > 2 * paused,
			      err);
}

static int check_only(struct rs_session *session, struct job *job, struct rs_error *err)
{
	size_t threads = 0;

	if (rs_capture_check(&job->plan, &threads, &job->cost.copied_bytes, err) < 0)
		return err->code;
	return send_summary(session, threads, &job->cost, err);
}

static int release_hold(void *context, struct rs_link_release *reply, struct rs_error *err)
{
	struct job *job = context;
	uint64_t before = job->cost.pause_us;
	int status = rs_hold_end(&job->session->hold, &job->cost, err);
	uint64_t rest = job->cost.pause_us - rs_min(before, job->cost.pause_us);

	job->session->pause_us = reply->pause_us = job->cost.pause_us;
	job->last_hold_us += rest;
	job->plan.max_pause_us -= rs_min(rest, job->plan.max_pause_us);
	reply->time_left = job->plan.max_pause_us > 3 * job->last_hold_us;
	if (status == RS_EEXPIRED)
		return rs_fail(err, RS_ELIMIT,
			       "reading the runtime of process %d reached the pause limit, so it "
			       "was resumed; raise --max-pause",
			       job->session->target.known_as);
	return status;
}

/* The first stop has shown which pages the analyser reads. It gets them, and any others, in holds.
 */
static int hold_until_precise(struct rs_session *session, struct job *job, struct rs_error *err)
{
	struct rs_recapture wanted = { .release = release_hold, .context = job };

	job->precise = RS_PRECISE_HOLD;
	job->holds_left = MOST_PRECISE_HOLDS;
	job->plan.max_pause_us = rs_min(job->plan.max_pause_us, session->settings->longest_hold_us);
	for (int round = 0;; round++) {
		rs_relay_stop(session);
		/* The process gets more time than it lost, and a collection time to end. */
		if (round > 0)
			poll(NULL, 0,
			     (int)rs_min((job->last_hold_us / RS_MILLISECOND + 1) << round,
					 LONGEST_RESPITE_MS));
		wanted.ranges = --job->holds_left > 0 ? &job->plan.ranges : NULL;
		int status = capture_for_analyser(session, job, true, err);

		if (status == RS_OK)
			status = rs_relay_answer(session, &wanted, err);
		if (status >= 0 && session->hold.begun &&
		    release_hold(job, &(struct rs_link_release){ 0 }, err) < 0)
			return err->code;
		if (status != RS_RELAY_RECAPTURE)
			return status;
	}
}

static int capture_until_settled(struct rs_session *session, struct job *job, struct rs_error *err)
{
	struct rs_recapture wanted = { .ranges = &job->plan.ranges };
	int left = job->plan.all_memory ? MOST_CAPTURES_OF_HEAP : MOST_CAPTURES_OF_STACKS;

	for (int alike = 1;; rs_relay_stop(session)) {
		uint64_t unsettled_before = wanted.unsettled_at;
		bool last = job->hold || job->plan.at_exit || --left == 0 || alike == MOST_ALIKE;
		int status = capture_for_analyser(session, job, last, err);

		if (status == RS_OK)
			status = rs_relay_answer(
				session,
				last && job->precise == RS_PRECISE_NOT_ASKED ? NULL : &wanted, err);
		if (status != RS_RELAY_RECAPTURE)
			return status;
		if (wanted.hold && job->precise == RS_PRECISE_REHEARSAL)
			return hold_until_precise(session, job, err);
		if (last)
			return rs_fail(err, RS_EPROTOCOL,
				       "the analyser asked for one capture too many");
		alike = unsettled_before != 0 && wanted.unsettled_at == unsettled_before ? alike + 1
											 : 1;
	}
}

int rs_session_capture(struct rs_session *session, const struct rs_capture_request *request,
		       struct rs_error *err)
{
	RS_CLEANUP(free_job)
	struct job job = { .opts = &request->opts, .session = session, .hold = request->hold };
	int status = rs_request_plan(session, request, &job.plan, err);

	if (status == RS_OK)
		status = rs_log_request_begin(session, request->hold ? "SUSPEND" : "CAPTURE", err);
	if (status == RS_OK) {
		add_hooks(session, &job);
		status = request->opts.flags & ROOTSCAN_CAPTURE_CHECK_ONLY
				 ? check_only(session, &job, err)
				 : capture_until_settled(session, &job, err);
	}
	if (status < 0)
		rs_session_reset(session);
	return status;
}

int rs_session_open(struct rs_session *session, const struct rootscan_open_opts *opts,
		    struct rs_error *err)
{
	RS_AUTO_CLOSE int self = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/self");
	uint64_t allowed = session->settings->largest_image;
	struct rs_open_plan plan = { .most_bytes = rs_min(rs_memory_headroom(self),
							  allowed ? allowed : UINT64_MAX),
				     .debug_files = opts->flags & ROOTSCAN_OPEN_DEBUG_FILES,
				     .threads = opts->threads,
				     .thread_count = opts->thread_count };
	struct rs_image image = { 0 };
	struct rs_analysis analysis = { .subject.image = &image,
					.client = &session->client,
					.open = &plan,
					.jobs = rs_team_size(opts->jobs) };

	if (opts->flags & ROOTSCAN_OPEN_PROGRESS)
		analysis.progress =
			(struct rs_progress){ rs_send_progress, &session->client, rs_now_us() };
	int status = rs_log_request_begin(session, "OPEN", err);

	if (status == RS_OK)
		status = rs_relay_start(session, &analysis, false, err);
	if (status == RS_OK)
		status = rs_relay_answer(session, NULL, err);
	if (session->answer_status < 0) /* half an image must answer no question */
		rs_relay_stop(session);
	return status;
}

int rs_session_resume(struct rs_session *session, struct rs_error *err)
{
	struct rs_capture_cost cost;

	if (!session->hold.begun)
		return rs_fail(err, RS_EINVAL,
			       "nothing is suspended; call rootscan_suspend() first");
	int status = rs_hold_end(&session->hold, &cost, err);

	session->pause_us = cost.pause_us;
	return status < 0 ? status : send_summary(session, 0, &cost, err);
}

void rs_session_reset(struct rs_session *session)
{
	struct rs_capture_cost cost;
	struct rs_error ignored;

	if (session->hold.begun)
		rs_hold_end(&session->hold, &cost, &ignored);
	rs_relay_stop(session);
	rs_space_close(&session->space);
	rs_target_close(&session->target);
	rs_ranges_free(&session->unchanging);
	rs_ranges_free(&session->readable);
}
