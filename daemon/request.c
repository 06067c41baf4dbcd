#include "daemon/request.h"

#include "base/team.h"
#include "daemon/policy.h"
#include "libthread/namespaces.h"
#include "libthread/sampler/sampler.h"

enum {
	NOT_IN_A_HOLD = ROOTSCAN_CAPTURE_AT_EXIT | ROOTSCAN_CAPTURE_CHECK_ONLY,
	NOT_AFTER_SAMPLING = ROOTSCAN_CAPTURE_AT_EXIT | ROOTSCAN_CAPTURE_EAGER_UNWIND,
	POLICY_TRIES = 8
};

static uint64_t longest_stop(const struct rs_settings *settings,
			     const struct rs_capture_request *request)
{
	return request->hold ? settings->longest_hold_us : settings->longest_pause_us;
}

/* What needs a hold, and what a hold excludes. */
static int check_hold(const struct rs_capture_request *request, struct rs_error *err)
{
	const struct rootscan_capture_opts *opts = &request->opts;

	if (request->hold && (opts->flags & NOT_IN_A_HOLD))
		return rs_fail(
			err, RS_EINVAL,
			"a hold can neither wait for an exit nor be only a check; clear that flag");
	if ((opts->running_count > 0 || request->caller_tid != 0) &&
	    (!request->hold || (opts->flags & ROOTSCAN_CAPTURE_ALL_MEMORY)))
		return rs_fail(
			err, RS_EINVAL,
			"threads can keep running only in a hold that does not copy all memory; "
			"use rootscan_suspend() without ROOTSCAN_CAPTURE_ALL_MEMORY");
	if ((opts->flags & ROOTSCAN_CAPTURE_STREAM) &&
	    (!request->hold || (opts->flags & ROOTSCAN_CAPTURE_ALL_MEMORY) ||
	     opts->thread_count + opts->running_count > 0 || request->caller_tid != 0))
		return rs_fail(err, RS_EINVAL,
			       "streaming needs a hold of all threads, and copies no memory; use "
			       "rootscan_suspend() on another process, without "
			       "ROOTSCAN_CAPTURE_ALL_MEMORY");
	if (request->caller_tid != 0 && request->caller_register_count < RS_OWN_WORDS)
		return rs_fail(err, RS_EINVAL,
			       "the calling thread's registers are missing; see "
			       "docs/reference/protocol.md");
	return RS_OK;
}

static int check_request(const struct rs_settings *settings,
			 const struct rs_capture_request *request, struct rs_error *err)
{
	const struct rootscan_capture_opts *opts = &request->opts;

	if (request->pid <= 0)
		return rs_fail(err, RS_EINVAL, "%d is no PID; give a positive number",
			       request->pid);
	if (opts->max_pause_us > longest_stop(settings, request))
		return rs_fail(err, RS_ELIMIT, "this daemon allows %s of at most %.10g s; %s",
			       request->hold ? "holds" : "pauses",
			       (double)longest_stop(settings, request) / 1e6,
			       request->hold ? "ask for a shorter lease, or raise its max_hold"
					     : "lower --max-pause, or raise its max_pause");
	if (check_hold(request, err) < 0)
		return err->code;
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
	if ((opts->flags & ROOTSCAN_CAPTURE_CHILDREN)
		    ? (opts->flags & NOT_IN_A_HOLD) != ROOTSCAN_CAPTURE_AT_EXIT
		    : opts->only && *opts->only)
		return rs_fail(err, RS_EINVAL,
			       "`only` needs ROOTSCAN_CAPTURE_CHILDREN, and that needs "
			       "ROOTSCAN_CAPTURE_AT_EXIT and no check; set or clear them");
	if ((opts->flags & ROOTSCAN_CAPTURE_AT_EXIT) && opts->thread_count > 0)
		return rs_fail(err, RS_EINVAL,
			       "a capture at exit takes all threads; leave out --thread");
	if ((opts->flags & ROOTSCAN_CAPTURE_ALL_MEMORY) && opts->thread_count > 0)
		return rs_fail(err, RS_EINVAL,
			       "all memory can be copied only with all threads stopped; leave out "
			       "--thread");
	if ((opts->flags & ROOTSCAN_CAPTURE_PRECISE) && opts->thread_count > 0)
		return rs_fail(err, RS_EINVAL,
			       "precise roots need all threads stopped, or objects may move; leave "
			       "out --thread");
	if ((opts->flags & ROOTSCAN_CAPTURE_PRECISE) &&
	    (opts->flags & (ROOTSCAN_CAPTURE_AT_EXIT | ROOTSCAN_CAPTURE_ALL_MEMORY)) ==
		    ROOTSCAN_CAPTURE_AT_EXIT)
		return rs_fail(err, RS_EINVAL,
			       "a process that exits can be stopped only once; for precise roots, "
			       "add ROOTSCAN_CAPTURE_ALL_MEMORY");
	for (size_t i = 0; i < opts->range_count; i++)
		if (opts->ranges[i].start > opts->ranges[i].end)
			return rs_fail(err, RS_EINVAL,
				       "a range ends before it starts; swap its ends");
	return RS_OK;
}

static int check_sampling_options(const struct rs_capture_request *request, struct rs_error *err)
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

/* Whether the options for sampling make sense, and the daemon allows them. */
static int check_sampling(const struct rs_session *session,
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
	if (check_sampling_options(request, err) < 0)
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

/* Why a request for a fork gets a copy whatever its target is; or NULL. */
static const char *objection_to_fork(const struct rs_session *session,
				     const struct rs_capture_request *request)
{
	uint64_t flags = request->opts.flags;

	if (!(flags & (ROOTSCAN_CAPTURE_ALL_MEMORY | ROOTSCAN_CAPTURE_STREAM)))
		return "only the stacks are needed, which takes less time than a fork";
	if (flags & ROOTSCAN_CAPTURE_AT_EXIT)
		return "a process that is exiting cannot fork";
	if (request->hold && !(flags & ROOTSCAN_CAPTURE_STREAM))
		return "a hold keeps the process stopped anyway";
	if (!session->settings->allow_fork)
		return "this daemon does not allow forks; set allow_fork in its configuration, or "
		       "use --private";
	if (!(session->allowances & RS_ALLOW_FORK))
		return "this connection gave up the right to fork with a request that asked for "
		       "none; connect again";
	return NULL;
}

static int authorise(void *context, pid_t tid, struct rs_error *err)
{
	const struct rs_session *session = context;

	return rs_policy_check(&session->peer, session->settings, &session->target, tid, err);
}

int rs_request_authorise(struct rs_session *session, struct rs_error *err)
{
	if (session->settings->private_daemon)
		return RS_OK;
	struct rs_tids tids = { 0 };
	int status = authorise(session, session->target.pid, err);

	for (int i = 0; status == RS_EAGAIN && i < POLICY_TRIES; i++)
		if (rs_proc_list_threads(session->target.tasks, &tids) == 0 && tids.count > 0)
			status = authorise(session, tids.at[tids.count - 1], err);
	rs_array_free(&tids);
	if (status == RS_EAGAIN)
		return rs_fail(err, RS_ENOPROCESS,
			       "process %d has ended, or its threads keep ending; try again",
			       session->target.known_as);
	return status;
}

static int pin_target(struct rs_session *session, pid_t id, struct rs_error *err)
{
	const struct rs_peer *peer = &session->peer;
	pid_t ours =
		peer->pid_depth == 0 ? id : rs_pid_find(peer->pid_namespace, peer->pid_depth, id);

	if (rs_target_open(&session->target, ours, id, peer->pid_depth, err) < 0)
		return err->code;
	if (peer->pid_depth > 0 && !rs_pid_is_within(session->target.dir, peer->pid_namespace))
		return rs_target_unknown(id, err); /* the id has just passed to another */
	return RS_OK;
}

static int open_target(struct rs_session *session, pid_t id, struct rs_error *err)
{
	const struct rs_peer *peer = &session->peer;
	struct rs_target *target = &session->target;

	if (target->pidfd >= 0) /* since the last hold */
		rs_repeat_name_target(&session->renewal.repeat, target);
	else if (pin_target(session, id, err) < 0)
		return err->code;
	if (!session->settings->private_daemon && peer->identity.uid != 0)
		session->target.reader = &peer->identity;
	/* Before anything else is read of it. The stop asks again. */
	return rs_request_authorise(session, err);
}

/* Sorts them, drops repeats, and turns the client's ids into ours. */
static int add_threads(const struct rs_target *target, const pid_t *ids, size_t count,
		       struct rs_tids *tids, struct rs_error *err)
{
	size_t distinct = 0;

	for (size_t i = 0; i < count; i++) {
		pid_t tid = rs_pid_find_thread(target->tasks, ids[i], target->pid_depth);

		if (tid == 0)
			return rs_target_lacks_thread(target, ids[i], err);
		if (!rs_array_push(tids, tid))
			return rs_fail_memory(err);
	}
	rs_array_sort(tids, rs_tid_compare);
	for (size_t i = 0; i < tids->count; i++)
		if (i == 0 || tids->at[i] != tids->at[i - 1])
			tids->at[distinct++] = tids->at[i];
	tids->count = distinct;
	return RS_OK;
}

/* A thread that holds its own process waits for our answer, so its stack stands still. */
static int add_caller(const struct rs_capture_request *request, struct rs_capture_plan *plan,
		      struct rs_error *err)
{
	if (add_threads(plan->target, &request->caller_tid, 1, &plan->spared, err) < 0)
		return err->code;
	plan->caller = (struct rs_thread){
		.tid = plan->spared.at[0],
		.main = plan->spared.at[0] == plan->target->pid,
		.context = rs_context_of_own(request->caller_registers),
	};
	return RS_OK;
}

int rs_request_plan(struct rs_session *session, const struct rs_capture_request *request,
		    struct rs_capture_plan *plan, struct rs_error *err)
{
	const struct rootscan_capture_opts *opts = &request->opts;
	const struct rs_settings *settings = session->settings;

	*plan = (struct rs_capture_plan){
		.target = &session->target,
		.max_pause_us = opts->max_pause_us ? opts->max_pause_us
						   : rs_min(settings->default_pause_us,
							    longest_stop(settings, request)),
		.longest_wait_us = settings->longest_wait_us,
		.bound = session->bound,
		.jobs = rs_team_size(opts->jobs),
		.restart_timed_waits = opts->flags & ROOTSCAN_CAPTURE_RESTART_TIMED_WAITS,
		.debug_registers = opts->flags & ROOTSCAN_CAPTURE_DEBUG_REGISTERS,
		.all_memory = opts->flags & ROOTSCAN_CAPTURE_ALL_MEMORY,
		.list_memory = opts->flags & ROOTSCAN_CAPTURE_STREAM,
		.authorise = settings->private_daemon ? NULL : authorise,
		.authority = session,
		.filter_reader = settings->filter_reader,
		.may_advise_fork =
			settings->allow_fork && opts->snapshot != ROOTSCAN_SNAPSHOT_FORK &&
			!request->hold &&
			(opts->flags & (ROOTSCAN_CAPTURE_ALL_MEMORY | ROOTSCAN_CAPTURE_AT_EXIT)) ==
				ROOTSCAN_CAPTURE_ALL_MEMORY,
	};
	if (opts->snapshot == ROOTSCAN_SNAPSHOT_FORK) {
		plan->objection = objection_to_fork(session, request);
		plan->fork = !plan->objection;
		plan->longest_fork_us = settings->longest_hold_us;
	}
	if (check_request(settings, request, err) < 0 ||
	    (!session->watch.begun && open_target(session, request->pid, err) < 0) ||
	    check_sampling(session, request, err) < 0 ||
	    (request->caller_tid != 0 && add_caller(request, plan, err) < 0) ||
	    add_threads(plan->target, opts->running, opts->running_count, &plan->spared, err) < 0 ||
	    add_threads(plan->target, opts->threads, opts->thread_count, &plan->selected, err) < 0)
		return err->code;
	for (size_t i = 0; i < opts->range_count; i++)
		if (!rs_ranges_add(&plan->ranges,
				   (struct rs_range){ opts->ranges[i].start, opts->ranges[i].end }))
			return rs_fail_memory(err);
	return RS_OK;
}

void rs_request_free_plan(struct rs_capture_plan *plan)
{
	rs_array_free(&plan->selected);
	rs_array_free(&plan->spared);
	rs_ranges_free(&plan->ranges);
}
