#include "daemon/sampling.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include "daemon/request.h"
#include "libthread/sampler/sampler.h"

#define DEFAULT_BUDGET_PPM (RS_MILLION / 10)
#define JUDGE_EVERY_US (250 * RS_MILLISECOND)

struct window {
	struct rs_session *session;
	struct rs_progress *progress;
	uint64_t began_us;
	uint64_t length_us;
	uint64_t judged_us;
};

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
