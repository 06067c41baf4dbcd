#include "daemon/session.h"

#include "base/open_files.h"
#include "base/team.h"
#include "daemon/analyser_process.h"
#include "daemon/child.h"
#include "daemon/eager_unwind.h"
#include "daemon/exits.h"
#include "daemon/relay.h"
#include "daemon/request.h"
#include "daemon/request_log.h"
#include "daemon/sampling.h"
#include "libthread/fork.h"

enum {
	MOST_CAPTURES = 24 /* for one request, whatever its analysers ask */
};

/* One request, over as many captures as the analyser asks for. */
struct job {
	const struct rs_capture_request *request;
	struct rs_handover handover; /* for the latest analyser, with what it is granted */
	int captures;
	struct rs_capture_plan plan;
	struct rs_capture_cost cost;
	struct rs_eager_frames eager;
	struct rs_probe_points points; /* where to sample */
};

static void free_job(struct job *job)
{
	rs_request_free_plan(&job->plan);
	rs_eager_frames_free(&job->eager);
	rs_array_free(&job->points);
}

static void send_progress(void *context, const char *phase, uint64_t done, uint64_t total)
{
	struct rs_error ignored; /* the next send fails too */

	rs_channel_send(context, ROOTSCAN_RECORD_PROGRESS,
			&(struct rootscan_progress){ phase, done, total }, -1, &ignored);
}

/* Gives the plan what the job's flags need of us. */
static void add_hooks(struct rs_session *session, struct job *job)
{
	uint64_t flags = job->request->opts.flags;

	if (flags & ROOTSCAN_CAPTURE_PROGRESS)
		job->handover.progress =
			(struct rs_progress){ send_progress, &session->client, rs_now_us() };
	job->plan.progress = &job->handover.progress;
	job->plan.living_child = &session->child;
	if (flags & ROOTSCAN_CAPTURE_EAGER_UNWIND) {
		job->plan.while_stopped = rs_unwind_eagerly;
		job->plan.context = &job->eager;
	}
	if (flags & ROOTSCAN_CAPTURE_AT_EXIT)
		job->plan.at_exit = &session->watch;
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

/* The limit is on all stops together. Returns their time since it was `before`. */
static uint64_t charge_pause(struct rs_session *session, struct job *job, uint64_t before)
{
	uint64_t paused = job->cost.pause_us - rs_min(before, job->cost.pause_us);

	session->pause_us = job->cost.pause_us;
	job->plan.max_pause_us -= rs_min(paused, job->plan.max_pause_us);
	return paused;
}

/* Tells the handover of the latest capture. */
static void describe(const struct rs_session *session, const struct job *job,
		     const struct rs_image *image, struct rs_handover *handover)
{
	handover->summary = summarise(&session->target, image->threads.count, &job->cost);
	handover->summary.stops += session->child ? rs_fork_stops_to_come(session->child) : 0;
}

struct offer {
	struct rs_session *session;
	const struct job *job;
	const struct rs_image *image;
};

static void offer_image(void *context)
{
	const struct offer *offer = context;
	struct rs_handover handover = offer->job->handover;

	describe(offer->session, offer->job, offer->image, &handover);
	rs_renewal_offer(offer->session, handover, offer->image);
}

/* With what the last hold has left, if anything. Only a capture from scratch tries again, and
 * knows what to tell of a process that changes or refuses. */
static int begin_hold(struct rs_session *session, struct job *job, struct rs_image *image,
		      struct rs_error *err)
{
	struct rs_capture_plan plan = job->plan;
	struct offer offer = { session, job, image };

	plan.repeat = session->renewal.repeat.room ? &session->renewal.repeat : NULL;
	int status =
		rs_hold_begin(&session->hold, &plan, image, &session->space, &job->cost,
			      (struct rs_errand){ plan.repeat ? offer_image : NULL, &offer }, err);

	if (!plan.repeat || status == RS_OK || status == RS_ELIMIT || status == RS_EBUSY)
		return status;
	rs_analyser_end(session);
	rs_renewal_free(&session->renewal);
	return rs_hold_begin(&session->hold, &job->plan, image, &session->space, &job->cost,
			     (struct rs_errand){ 0 }, err);
}

/* The allocator's entry points are found from the modules, which any image has. */
static int capture_modules(struct rs_session *session, struct job *job, struct rs_image *image,
			   struct rs_error *err)
{
	struct rs_capture_plan plan = job->plan;

	plan.all_memory = plan.fork = plan.may_advise_fork = false;
	plan.ranges.count = 0;
	if (rs_sampling_check_plan(&job->plan, err) < 0)
		return err->code;
	return rs_capture(&plan, image, &session->space, &job->cost, err);
}

static int capture(struct rs_session *session, struct job *job, struct rs_image *image,
		   struct rs_error *err)
{
	if (job->handover.held)
		return begin_hold(session, job, image, err);
	if (job->handover.wants_probes)
		return capture_modules(session, job, image, err);
	if (job->handover.sampled)
		return rs_sampling_capture(session, &job->request->opts, &job->points, &job->plan,
					   image, &job->cost, err);
	return rs_capture(&job->plan, image, &session->space, &job->cost, err);
}

/* Captures, and starts an analyser on the image, which is then the analyser's alone. */
static int capture_for_analyser(struct rs_session *session, struct job *job, struct rs_error *err)
{
	RS_CLEANUP(rs_image_free) struct rs_image image = { 0 };
	struct rs_handover *handover = &job->handover;
	uint64_t before = job->cost.pause_us;

	if (session->renewal.repeat.room)
		rs_repeat_take_space(&session->renewal.repeat, &session->space);
	else
		rs_child_end(session, &job->cost);
	if (!handover->sampled)
		rs_space_close(&session->space);
	int status = capture(session, job, &image, err);

	if (job->plan.at_exit)
		rs_exits_after_capture(session, &image);
	handover->paused_us = charge_pause(session, job, before);
	/* A repeated hold opens no more files than the first did. */
	if ((!session->renewal.repeat.room &&
	     rs_open_files_need(session->client.fd, RS_OPEN_FILES_OF_STEP, err) < 0) ||
	    status < 0 || rs_relay_allow_pages(session, &image.mappings, err) < 0)
		return err->code;
	handover->pause_left_us = job->plan.max_pause_us;
	handover->may_recapture &= ++job->captures < MOST_CAPTURES;
	describe(session, job, &image, handover);
	handover->eager_frames = job->eager.at;
	if (!rs_renewal_suits(job->request))
		return rs_analyser_start(session, *handover, &image, err);
	status = rs_renewal_hand_over(session, *handover, &image, err);
	session->renewal.repeat.restart_is_forbidden = job->cost.restart_is_forbidden;
	return status;
}

static int check_only(struct rs_session *session, struct job *job, struct rs_error *err)
{
	size_t threads = 0;
	struct rs_error objection = { .code = RS_OK };

	if (rs_capture_check(&job->plan, &threads, &job->cost.copied_bytes, &objection, err) < 0)
		return err->code;
	const struct rootscan_note fallback = { .code = "snapshot-fallback",
						.message = objection.code == RS_EUNSUPPORTED
								   ? objection.message
								   : job->plan.objection };

	if (fallback.message &&
	    rs_channel_send(&session->client, ROOTSCAN_RECORD_NOTE, &fallback, -1, err) < 0)
		return err->code;
	return send_summary(session, threads, &job->cost, err);
}

static int end_analysers_hold(struct rs_session *session, struct job *job, struct rs_error *err)
{
	uint64_t before = job->cost.pause_us;
	int status = rs_hold_end(&session->hold, &job->cost, err);

	charge_pause(session, job, before);
	if (status == RS_EEXPIRED)
		return rs_fail(err, RS_ELIMIT,
			       "reading the runtime of process %d reached the pause limit, so it "
			       "was resumed; raise --max-pause",
			       session->target.known_as);
	return status;
}

/* As rs_relay_answer(), but a hold of the analyser's ends at its first other message. A client's
 * hold is the client's to end. */
static int serve_analyser(struct rs_session *session, struct job *job, struct rs_message *request,
			  struct rs_error *err)
{
	int status = rs_relay_answer(session, request, err);

	if (status < 0 || job->request->hold || !session->hold.begun)
		return status;
	/* A request gets one error, and the analyser may have sent it. */
	if (end_analysers_hold(session, job, err) < 0 && session->answer_status >= 0)
		return err->code;
	if (status == RS_OK || request->type != RS_LINK_RELEASE)
		return status;
	struct rs_link_release reply = { job->cost.pause_us, job->plan.max_pause_us };

	if (rs_link_send(&session->link, RS_LINK_RELEASE, &reply, err) < 0)
		return err->code;
	return rs_relay_answer(session, request, err);
}

/* The sampler judges the points. */
static int grant_probes(struct job *job, const struct rs_message *request, struct rs_error *err)
{
	struct rs_link_probes wanted;

	if (rs_link_decode(request, RS_LINK_PROBES, &wanted, err) < 0)
		return err->code;
	if (wanted.memo_count != 1)
		return rs_relay_refuse(request, err);
	for (size_t i = 0; i < wanted.point_count; i++)
		if (!rs_array_push(&job->points, wanted.points[i]))
			return rs_fail_memory(err);
	job->handover.memo = *wanted.memo;
	job->handover.wants_probes = false;
	job->handover.sampled = true;
	return RS_OK;
}

/* When to ask for another capture is the analyser's policy. This is all of ours. */
static int grant_recapture(struct rs_session *session, struct job *job,
			   const struct rs_message *request, struct rs_error *err)
{
	struct rs_link_recapture wanted;

	if (request->type == RS_LINK_PROBES && job->handover.wants_probes)
		return grant_probes(job, request, err);
	if (request->type != RS_LINK_RECAPTURE || !job->handover.may_recapture)
		return rs_relay_refuse(request, err);
	if (rs_link_decode(request, RS_LINK_RECAPTURE, &wanted, err) < 0)
		return err->code;
	if (wanted.memo_count != 1 || (wanted.hold && !job->handover.may_hold_for))
		return rs_relay_refuse(request, err);
	for (size_t i = 0; i < wanted.range_count; i++)
		if (!rs_ranges_add(&job->plan.ranges, wanted.ranges[i]))
			return rs_fail_memory(err);
	job->handover.memo = *wanted.memo;
	job->handover.held = wanted.hold != 0;
	if (wanted.hold)
		job->plan.max_pause_us =
			rs_min(job->plan.max_pause_us, session->settings->longest_hold_us);
	return RS_OK;
}

static int capture_until_answered(struct rs_session *session, struct job *job, struct rs_error *err)
{
	struct rs_message request;
	int awaited = job->plan.at_exit ? rs_exits_await(session, job->request, err) : 1;

	if (awaited <= 0)
		return awaited;
	job->handover.jobs = job->plan.jobs;
	job->handover.held = job->request->hold;
	job->handover.some_threads = job->plan.selected.count > 0;
	job->handover.wants_probes = job->request->opts.sample_us != 0;
	/* Samples hold for one image alone, since frees go unseen after it. */
	job->handover.may_recapture =
		!job->request->hold && !job->plan.at_exit && !job->handover.wants_probes;
	if (job->handover.may_recapture && !job->plan.all_memory)
		job->handover.may_hold_for = job->request->opts.flags &
					     (ROOTSCAN_CAPTURE_PRECISE | ROOTSCAN_CAPTURE_CALLS);
	while (capture_for_analyser(session, job, err) == RS_OK) {
		int status = serve_analyser(session, job, &request, err);

		if (status != RS_RELAY_REQUEST)
			return status;
		if (grant_recapture(session, job, &request, err) < 0)
			break;
	}
	return err->code;
}

static void set_bound(struct rs_session *session, uint64_t most, uint64_t purpose,
		      bool count_client)
{
	session->bound.most = most;
	session->bound.purpose = (enum rs_purpose)purpose;
	session->bound.client = count_client ? session->client_pid : 0;
}

int rs_session_capture(struct rs_session *session, const struct rs_capture_request *request,
		       struct rs_error *err)
{
	RS_CLEANUP(free_job)
	struct job job = { .request = request };

	set_bound(session, request->opts.max_memory, request->opts.purpose,
		  request->opts.flags & ROOTSCAN_CAPTURE_COUNT_CALLER);
	int status = rs_request_plan(session, request, &job.plan, err);

	if (status == RS_OK)
		status = rs_log_request_begin(session, rs_request_name(request), err);
	if (status == RS_OK) {
		add_hooks(session, &job);
		status = request->opts.flags & ROOTSCAN_CAPTURE_CHECK_ONLY
				 ? check_only(session, &job, err)
				 : capture_until_answered(session, &job, err);
	}
	session->renewal.learning = false;
	if (status < 0 || session->answer_status < 0)
		rs_session_reset(session);
	return status;
}

int rs_session_open(struct rs_session *session, const struct rootscan_open_opts *opts,
		    struct rs_error *err)
{
	set_bound(session, opts->max_memory, opts->purpose,
		  opts->flags & ROOTSCAN_OPEN_COUNT_CALLER);
	struct rs_handover handover = { .jobs = rs_team_size(opts->jobs), .open = opts };
	struct rs_room room = rs_bound_room(&session->bound, 0, true);
	struct rs_image image = { .room = rs_room_for_image(room, handover.jobs),
				  .purpose = session->bound.purpose };

	if (opts->flags & ROOTSCAN_OPEN_PROGRESS)
		handover.progress =
			(struct rs_progress){ send_progress, &session->client, rs_now_us() };
	int status = rs_log_request_begin(session, "OPEN", err);

	if (status == RS_OK &&
	    (room.bytes < RS_LEAST_ROOM || !rs_bound_claim(&session->bound, RS_LEAST_ROOM)))
		status = rs_bound_refuse(room, "reading a file", RS_LEAST_ROOM, 0,
					 "it was not opened", "", err);
	if (status == RS_OK)
		status = rs_analyser_start(session, handover, &image, err);
	if (status == RS_OK)
		status = rs_relay_answer(session, NULL, err);
	if (session->answer_status < 0) /* half an image must answer no question */
		rs_analyser_end(session);
	return status;
}

struct resumption {
	struct rs_session *session;
	struct rs_capture_cost cost;
	int status;
	struct rs_error *err;
};

static void answer_resume(void *context)
{
	struct resumption *resumption = context;

	resumption->status =
		send_summary(resumption->session, 0, &resumption->cost, resumption->err);
}

int rs_session_resume(struct rs_session *session, struct rs_error *err)
{
	struct resumption resumption = { .session = session, .err = err };

	if (!session->hold.begun)
		return rs_fail(err, RS_EINVAL,
			       "nothing is suspended; call rootscan_suspend() first");
	int status = rs_hold_end_with(&session->hold, &resumption.cost,
				      (struct rs_errand){ answer_resume, &resumption }, err);

	rs_analyser_disperse(session);
	session->pause_us = resumption.cost.pause_us;
	return status < 0 ? status : resumption.status;
}

void rs_session_reset(struct rs_session *session)
{
	struct rs_capture_cost cost;
	struct rs_error ignored;

	if (session->hold.begun)
		rs_hold_end(&session->hold, &cost, &ignored);
	rs_child_end(session, &(struct rs_capture_cost){ 0 });
	session->why_no_image.code = RS_OK;
	rs_hold_free(&session->hold);
	rs_renewal_free(&session->renewal);
	rs_space_close(&session->space);
	rs_target_close(&session->target);
	rs_ranges_free(&session->unchanging);
	rs_ranges_free(&session->readable);
	rs_bound_settle(&session->bound, 0);
}
