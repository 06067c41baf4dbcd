#include "daemon/sampling.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include "daemon/request.h"
#include "libthread/sampler/sampler.h"

#define DEFAULT_BUDGET_PPM (RS_MILLION / 10)
#define JUDGE_EVERY_US (250 * RS_MILLISECOND)

enum {
	NOT_AFTER_SAMPLING = ROOTSCAN_CAPTURE_AT_EXIT | ROOTSCAN_CAPTURE_EAGER_UNWIND
};

struct window {
	struct rs_session *session;
	struct rs_progress *progress;
	uint64_t began_us;
	uint64_t length_us;
	uint64_t judged_us;
};

static int check_options(const struct rs_capture_request *request, struct rs_error *err)
{
	const struct rootscan_capture_opts *opts = &request->opts;

	if (request->hold || (opts->flags & NOT_AFTER_SAMPLING) ||
	    !(opts->flags & ROOTSCAN_CAPTURE_ALL_MEMORY))
		return rs_fail(err, RS_EINVAL,
			       "sampling ends in a plain capture of all memory; use "
			       "rootscan_capture() with ROOTSCAN_CAPTURE_ALL_MEMORY, and neither "
			       "at exit nor with eager unwinding");
	if (opts->most_size != 0 && opts->most_size < opts->least_size)
		return rs_fail(err, RS_EINVAL,
			       "the least size to sample is above the most; swap them");
	return RS_OK;
}

int rs_sampling_check_request(const struct rs_session *session,
			      const struct rs_capture_request *request, struct rs_error *err)
{
	const struct rootscan_capture_opts *opts = &request->opts;
	const struct rs_settings *settings = session->settings;

	if (opts->sample_us == 0)
		return (opts->budget_ppm | opts->least_size | opts->most_size) == 0
			       ? RS_OK
			       : rs_fail(err, RS_EINVAL,
					 "a budget or size is given, but no time to sample for; "
					 "set sample_us");
	if (check_options(request, err) < 0)
		return err->code;
	if (!settings->allow_blame)
		return rs_fail(err, RS_EDENIED,
			       "this daemon does not allow blame; set allow_blame in its "
			       "configuration, or use --private as root");
	if (!(session->allowances & RS_ALLOW_BLAME))
		return rs_fail(err, RS_EDENIED,
			       "this connection gave up the right to sample with a request that "
			       "asked for none; connect again");
	if (opts->sample_us > settings->longest_blame_us)
		return rs_fail(err, RS_ELIMIT,
			       "this daemon samples for at most %.10g s; lower --for%s",
			       (double)settings->longest_blame_us / 1e6,
			       settings->private_daemon ? "" : ", or raise its max_blame");
	if (opts->budget_ppm > settings->most_budget_ppm)
		return rs_fail(err, RS_ELIMIT,
			       "this daemon slows a process by at most %.10g%%; lower --budget%s",
			       (double)settings->most_budget_ppm * 100 / RS_MILLION,
			       settings->private_daemon ? "" : ", or raise its max_budget");
	int status = rs_sampler_check(err);

	if (status == RS_EDENIED && !settings->private_daemon)
		return rs_fail(
			err, RS_EDENIED,
			"the kernel does not let this daemon sample: it lacks CAP_SYS_ADMIN, or "
			"may not call bpf or perf_event_open; under systemd, add the drop-in "
			"share/rootscan/blame.conf to its unit");
	return status;
}

int rs_sampling_check_plan(const struct rs_capture_plan *plan, struct rs_error *err)
{
	struct rs_error objection;
	size_t threads;
	uint64_t bytes;

	return rs_capture_check(plan, &threads, &bytes, &objection, err);
}

/* The budgets of two windows would add up. Gives a descriptor that keeps others out. */
static int take_sole_turn(const struct rs_target *target, struct rs_error *err)
{
	int lock = rs_proc_open(target->dir, O_DIRECTORY, "fdinfo");

	if (lock < 0)
		return rs_target_refused(target, target->pid, err);
	if (flock(lock, LOCK_EX | LOCK_NB) == 0)
		return lock;
	close(lock);
	return rs_fail(err, RS_EBUSY,
		       "another client is sampling process %d (%s); try again when it has finished",
		       target->known_as, target->name);
}

static int go_on(void *context, struct rs_error *err)
{
	struct window *window = context;
	struct rs_session *session = window->session;
	struct pollfd ended[] = { { .fd = session->client.fd }, { .fd = session->drain } };
	uint64_t now = rs_now_us();

	poll(ended, RS_COUNT(ended), 0);
	if (ended[0].revents)
		return rs_fail(err, RS_EDAEMON, "the client has gone");
	if (ended[1].revents)
		return rs_fail(err, RS_EDAEMON, "the daemon is shutting down; connect again");
	/* A client that reads nothing must not keep us from the probes, so it is told nothing. */
	if (poll(&(struct pollfd){ .fd = session->client.fd, .events = POLLOUT }, 1, 0) > 0)
		rs_progress_report(window->progress, "sampling",
				   rs_min(now - window->began_us, window->length_us),
				   window->length_us);
	if (now - window->judged_us >= JUDGE_EVERY_US) {
		window->judged_us = now;
		if (rs_request_authorise(session, err) < 0)
			return err->code;
	}
	session->sampled_enough |= rs_channel_skip(&session->client, RS_MESSAGE_ENOUGH);
	return session->sampled_enough ? RS_SAMPLED_ENOUGH : RS_OK;
}

int rs_sampling_capture(struct rs_session *session, const struct rootscan_capture_opts *opts,
			const struct rs_probe_points *points, const struct rs_capture_plan *plan,
			struct rs_image *image, struct rs_capture_cost *cost, struct rs_error *err)
{
	uint64_t budget_ppm =
		opts->budget_ppm ? opts->budget_ppm
				 : rs_min(DEFAULT_BUDGET_PPM, session->settings->most_budget_ppm);
	struct window window = { .session = session,
				 .progress = plan->progress,
				 .began_us = rs_now_us(),
				 .length_us = opts->sample_us };
	const struct rs_sampling sampling = { .points = points->at,
					      .point_count = points->count,
					      .window_us = opts->sample_us,
					      .budget = (double)budget_ppm / RS_MILLION,
					      .least_size = opts->least_size,
					      .most_size = opts->most_size,
					      .go_on = go_on,
					      .context = &window };
	RS_AUTO_CLOSE int turn = take_sole_turn(plan->target, err);
	RS_CLEANUP(rs_sampler_end) struct rs_sampler_run *sampler = NULL;

	if (turn < 0 || go_on(&window, err) < 0)
		return err->code;
	return rs_sampler_capture(&sampling, plan, image, &session->space, cost, &sampler, err);
}
