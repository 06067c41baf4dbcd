#include "libthread/fork.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "libthread/fork_stubs.h"
#include "libthread/tracing.h"
#include "libthread/turn.h"

#define REAP_EVERY_US (20 * RS_MILLISECOND)
#define SHORT_OF_MEMORY "the child was ended, since memory ran short"
#define REAPING_LIMIT_US (2 * RS_SECOND) /* it takes microseconds, once the thread has a CPU */

enum {
	DYING_MS = 60000,
	READING_MS = 1500,
	FREEING_MS = 250,
	REAPING_TRIES = 24
};

struct rs_fork *rs_fork_new(const struct rs_capture_plan *plan)
{
	struct rs_fork *fork = calloc(1, sizeof *fork);

	if (fork) {
		fork->own_plan = *plan;
		fork->plan = &fork->own_plan;
		fork->child = RS_NO_SPACE;
		fork->child_pidfd = -1;
		fork->call.filters = RS_NO_FORK_FILTERS;
		sem_init(&fork->paused, 0, 0);
		sem_init(&fork->done, 0, 0);
	}
	return fork;
}

void rs_fork_free(struct rs_fork *fork)
{
	if (!fork)
		return;
	rs_ranges_free(&fork->survey.unforked);
	rs_fork_filters_free(&fork->call.filters);
	rs_space_close(&fork->child);
	rs_close(&fork->child_pidfd);
	free(fork);
}

int rs_fork_prepare(struct rs_fork *fork, const struct rs_space *space, struct rs_error *err)
{
	if (rs_fork_filters_foresee(fork->plan, space, err) < 0 ||
	    rs_fork_survey(&fork->survey, space, err) < 0)
		return err->code;
	/* The stop looks again, and has the last word: the thread that we look through may end. */
	rs_fork_find_stubs(&fork->call.stubs, space, &(struct rs_error){ 0 });
	return RS_OK;
}

/* False after a while without a post. */
static bool await_post(sem_t *post, uint64_t wait_us)
{
	struct timespec limit = rs_timespec(rs_now_us() + wait_us);

	return sem_clockwait(post, CLOCK_MONOTONIC, &limit) == 0;
}

static bool has_expired(const struct rs_fork *fork)
{
	return fork->until_us != 0 && rs_now_us() >= fork->until_us;
}

static bool has_ended(int pidfd, int patience_ms)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, patience_ms) > 0;
}

/* Gives the time until the next look, or 0 if the child has to go. */
static uint64_t look_at_memory(struct rs_fork *fork)
{
	uint64_t wait_us = rs_fork_room_look(&fork->survey.room, fork->plan->target->dir);

	fork->short_of_memory = wait_us == 0;
	return wait_us;
}

/* The kernel's own, such as [vvar], cannot be read, and may be sealed. */
static bool reaches_outside(const struct rs_mapping *mapping)
{
	return (mapping->access & RS_SHARED) ||
	       (rs_mapping_is_device(mapping) && mapping->name[0] != '[');
}

/* After the pause, since there may be thousands of mappings. */
static int isolate_child(struct rs_fork *fork, struct rs_error *err)
{
	const struct rs_mappings *mappings = &fork->call.space->mappings;
	uint64_t look_at_us = 0;

	for (size_t i = 0; i < mappings->count; i++) {
		if (!reaches_outside(&mappings->at[i]))
			continue;
		if (rs_now_us() >= look_at_us)
			look_at_us = rs_now_us() + look_at_memory(fork);
		if (fork->short_of_memory)
			return rs_fork_object(err, SHORT_OF_MEMORY);
		if (rs_fork_unmap_in_child(&fork->call, &mappings->at[i], err) < 0)
			return err->code;
	}
	return RS_OK;
}

/* It waits at its exit then, and the kernel may take its pages away. */
static bool was_killed(const struct rs_fork *fork)
{
	siginfo_t news;

	return rs_trace_peek(P_PID, fork->call.child, &news) < 0 || news.si_pid != 0;
}

/* At the priority of a pause, so that it is not late. */
static void watch(struct rs_fork *fork)
{
	for (uint64_t wait_us = 0; !has_expired(fork) && !await_post(&fork->done, wait_us);) {
		wait_us = look_at_memory(fork);
		if (wait_us == 0 || was_killed(fork))
			return;
		rs_stop_reap_killed();
	}
}

static int kill_while_stopped(void *context, struct rs_error *err)
{
	const struct rs_fork *fork = context;

	(void)err;
	if (!has_ended(fork->child_pidfd, 0)) {
		setpriority(PRIO_PROCESS, (id_t)fork->call.child, PRIO_MIN);
		kill(fork->call.child, SIGKILL);
	}
	for (int i = 0; i < READING_MS && !has_ended(fork->child_pidfd, 1); i++)
		rs_trace(PTRACE_CONT, fork->call.child, 0, 0);
	/* A read that is under way keeps the child's pages, and then frees them in its place. */
	for (int i = 0; i < READING_MS && rs_space_lives(&fork->child); i++)
		poll(NULL, 0, 1);
	for (int i = 0;
	     i < FREEING_MS && rs_fork_room_look(&fork->survey.room, fork->plan->target->dir) == 0;
	     i++)
		poll(NULL, 0, 1);
	return RS_OK;
}

/* A dying child still holds its pages, but is no longer one that the OOM killer could choose. So
 * the process must not write meanwhile. */
static void kill_in_a_stop(struct rs_fork *fork)
{
	struct rs_error ignored; /* the child dies with this thread anyway */
	int turn = rs_turn_take(fork->plan->target, 0, &ignored);

	fork->killing.target = fork->plan->target;
	fork->killing.max_pause_us = 3 * REAPING_LIMIT_US;
	fork->killing.restart_timed_waits = fork->plan->restart_timed_waits;
	rs_pause_here(&fork->killing, kill_while_stopped, fork, &ignored);
	rs_stop_free(&fork->killing);
	rs_close(&turn);
}

static void *trace(void *argument)
{
	struct rs_fork *fork = argument;

	fork->thread_id = gettid();
	int status = rs_pause_here(fork->call.stop, fork->work, fork->context, &fork->err);

	if (status == RS_OK && fork->isolated)
		status = isolate_child(fork, &fork->err);
	fork->status = status;
	sem_post(&fork->paused);
	if (status == RS_OK)
		watch(fork);
	if (fork->child_pidfd >= 0 && !has_ended(fork->child_pidfd, 0) &&
	    (fork->short_of_memory || rs_fork_dies_in_a_stop(fork)))
		kill_in_a_stop(fork);
	return NULL;
}

/* The last things before the stop. The survey may be long past. */
static int get_ready(struct rs_fork *fork, struct rs_capture_cost *cost, struct rs_error *err)
{
	struct rs_proc_text status;

	fork->call.unforked = &fork->survey.unforked;
	if (rs_fork_filters_read(&fork->call.filters, fork->plan, true, rs_fork_call_trial,
				 &fork->call, cost, err) < 0)
		return err->code;
	rs_proc_read(&status, fork->plan->target->dir, "status");
	/* A main thread that has ended shows no memory. */
	return rs_proc_bytes(&status, "VmSize") == 0
		       ? RS_OK
		       : rs_fork_room_judge(&fork->survey.room, fork->plan->target->dir, &status,
					    err);
}

int rs_fork_pause(struct rs_fork *fork, struct rs_stop *stop, rs_pause_work *work, void *context,
		  struct rs_capture_cost *cost, struct rs_error *err)
{
	sigset_t all;
	sigset_t before;

	if (get_ready(fork, cost, err) < 0)
		return err->code;
	stop->ends_timed_waits = fork->killing.ends_timed_waits = cost->restart_is_forbidden;
	fork->call.stop = stop;
	fork->work = work;
	fork->context = context;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failure = pthread_create(&fork->thread, NULL, trace, fork);

	fork->tracing = failure == 0;
	while (fork->tracing && !await_post(&fork->paused, REAP_EVERY_US))
		rs_stop_reap_killed();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (failure != 0)
		return rs_fail_os(err, failure, "cannot start a thread");
	if (fork->status < 0)
		*err = fork->err;
	return fork->status;
}

static int choose(struct rs_fork_call *call, const struct rs_space *space, struct rs_error *err)
{
	call->space = space;
	return rs_fork_find_stubs(&call->stubs, space, err) < 0 ? err->code
								: rs_fork_choose_thread(call, err);
}

int rs_fork_choose(struct rs_fork *fork, const struct rs_space *space, struct rs_error *err)
{
	const struct rs_tracees *threads = &fork->call.stop->tracees;

	for (size_t i = 0; i < threads->count; i++) {
		/* Only the end of the tracing thread frees it, and the child needs that thread. */
		if (threads->at[i].state != RS_TRACEE_STOPPED)
			return rs_fork_object(err, "a thread is in an uninterruptible wait");
		if (rs_tracee_in_job_control(&threads->at[i]))
			return rs_fork_object(err, "the process is stopped by job control, and "
						   "must not be made to run");
	}
	return choose(&fork->call, space, err);
}

int rs_fork_make(struct rs_fork *fork, bool isolated, struct rs_error *err)
{
	struct rs_fork_call *call = &fork->call;
	int status = rs_fork_call(call, err);

	fork->isolated = isolated;
	if (call->child != 0)
		fork->child_pidfd = (int)syscall(SYS_pidfd_open, call->child, 0);
	if (status < 0)
		return status;
	if (call->result < 0)
		return rs_fork_object(err, "the kernel refused the process a child (%s)",
				      strerror((int)-call->result));
	call->to_reap = (pid_t)call->result;
	status = rs_space_open(&fork->child, call->child);
	fork->child.reader = call->space->reader;
	if (status < 0 || fork->child_pidfd < 0)
		return rs_fork_object(err, "the child's memory cannot be opened");
	/* Now, since the watch must begin as soon as the process runs. */
	if (rs_fork_room_offer_child(&fork->survey.room, fork->child.dir, err) < 0 ||
	    rs_fork_adopt_child(call, err) < 0)
		return err->code;
	return rs_stop_check_time(call->stop, err);
}

int rs_fork_check_child(const struct rs_fork *fork, struct rs_error *err)
{
	if (rs_space_lives(&fork->child) && !was_killed(fork))
		return RS_OK;
	return rs_fork_object(err, fork->short_of_memory ? SHORT_OF_MEMORY
							 : "something killed the child");
}

void rs_fork_keep(struct rs_fork *fork, const struct rs_capture_cost *cost)
{
	fork->restart_is_forbidden = cost->restart_is_forbidden;
	fork->until_us = rs_now_us() + fork->plan->longest_fork_us;
}

int rs_fork_explain_loss(const struct rs_fork *fork, struct rs_error *err)
{
	if (fork->short_of_memory)
		return rs_fail(
			err, RS_ELIMIT,
			"process %d ran short of memory while its snapshot was being read, so "
			"the snapshot was given up; free some, try when it writes less, or "
			"use `rootscan record --stream`",
			fork->plan->target->known_as);
	if (has_expired(fork))
		return rs_fail(
			err, RS_EEXPIRED,
			"this daemon keeps a snapshot's child for at most %.10g s; raise its "
			"max_hold, or use --private",
			(double)fork->plan->longest_fork_us / 1e6);
	return rs_fail(err, RS_EEXPIRED,
		       "the snapshot's child was killed, or lost a page, while it was being read; "
		       "see the kernel's log, and capture again");
}

void rs_fork_kill(struct rs_fork *fork)
{
	sem_post(&fork->done);
}

static int reap_while_stopped(void *context, struct rs_error *err)
{
	struct rs_fork *fork = context;
	const struct rs_capture_plan *plan = fork->plan;
	RS_CLEANUP(rs_space_close) struct rs_space space = RS_NO_SPACE;
	pid_t tid = rs_stop_witness(fork->call.stop)->tid;

	/* All anew: the process has run on, and may be another program by now. */
	int status = rs_space_open(&space, tid) < 0 ? rs_stop_changed(fork->call.stop, err)
						    : rs_space_read_mappings(&space, err);

	space.reader = plan->target->reader;
	if (status == RS_OK && plan->authorise) {
		status = plan->authorise(plan->authority, tid, err);
		fork->forbidden = status == RS_EDENIED;
	}
	if (status == RS_OK)
		status = choose(&fork->call, &space, err);
	if (status == RS_OK)
		status = rs_fork_call(&fork->call, err);
	return status;
}

/* All threads stop: one that ran on could give the borrowed one a filter, or kill it by an exec. */
static void try_reaping(struct rs_fork *fork, bool again, struct rs_capture_cost *cost,
			struct rs_error *err)
{
	const struct rs_capture_plan *plan = fork->plan;
	struct rs_fork_call *call = &fork->call;
	RS_AUTO_CLOSE int turn = rs_turn_take(plan->target, plan->longest_wait_us, err);
	struct rs_stop stop = { .target = plan->target,
				.max_pause_us = REAPING_LIMIT_US,
				.restart_timed_waits = plan->restart_timed_waits };

	call->stop = &stop;
	call->unforked = NULL;
	call->refusals = 0;
	if (turn >= 0 && rs_fork_filters_read(&call->filters, plan, again, rs_fork_call_trial, call,
					      cost, err) == RS_OK) {
		stop.ends_timed_waits = cost->restart_is_forbidden;
		rs_pause(&stop, reap_while_stopped, fork, err);
	} else if (call->refusals > 0) {
		fork->forbidden = true; /* filters never go */
	}
	call->stop = NULL;
	rs_capture_count_stop(cost, &stop);
	rs_stop_free(&stop);
}

/* An orphan is init's to reap. */
static bool needs_reaping(const struct rs_fork *fork)
{
	struct rs_proc_text status;

	rs_proc_read(&status, fork->child.dir, "status");
	return rs_proc_number(&status, "PPid", 10, 0) == (uint64_t)fork->plan->target->pid;
}

static void reap(struct rs_fork *fork, struct rs_capture_cost *cost)
{
	struct rs_error why = { .message = "it did not end in time" };
	bool dead = has_ended(fork->child_pidfd, DYING_MS);

	/* The waits grow, since a new program first has to load. */
	for (int i = 0; dead && !fork->forbidden && i < REAPING_TRIES && needs_reaping(fork); i++) {
		poll(NULL, 0, i * i / 4);
		try_reaping(fork, i > 0, cost, &why);
	}
	if (needs_reaping(fork))
		snprintf(cost->why_zombie, sizeof cost->why_zombie, "%.199s", why.message);
}

void rs_fork_end(struct rs_fork *fork, struct rs_capture_cost *cost)
{
	if (!fork->tracing)
		return;
	fork->tracing = false;
	cost->restart_is_forbidden |= fork->restart_is_forbidden;
	rs_fork_kill(fork);
	pthread_join(fork->thread, NULL);
	rs_pause_await_detach(fork->thread_id);
	rs_capture_count_stop(cost, &fork->killing);
	if (fork->call.to_reap != 0)
		reap(fork, cost);
}
