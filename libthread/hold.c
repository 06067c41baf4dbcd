#include "libthread/hold.h"

#include <signal.h>

#include "libthread/pause.h"
#include "libthread/repeat.h"

/* Unlocks first, so that the other thread does not wake only to wait for the lock. */
static void announce(struct rs_hold *hold)
{
	pthread_mutex_unlock(&hold->lock);
	pthread_cond_broadcast(&hold->changed);
}

/* With the lock: waits until `*flag` is set or the time has come. A repeated hold has no third
 * thread to reap for it, so whichever of the two waits does that. */
static void await(struct rs_hold *hold, const bool *flag, uint64_t until_us)
{
	for (uint64_t now; !*flag && (now = rs_now_us()) < until_us;) {
		struct timespec limit = rs_timespec(rs_min(until_us, now + RS_REAP_EVERY_US));

		if (pthread_cond_clockwait(&hold->changed, &hold->lock, CLOCK_MONOTONIC, &limit) !=
			    0 &&
		    hold->plan.repeat)
			rs_stop_reap_killed();
	}
}

/* The `run` of a pair, whose second member is the caller of rs_hold_begin(). */
static void share_chore(void *owner, void (*work)(void *context, size_t member), void *context)
{
	struct rs_hold *hold = owner;

	pthread_mutex_lock(&hold->lock);
	hold->chore = work;
	hold->chore_context = context;
	hold->helped = false;
	hold->called = true;
	announce(hold);
	work(context, 0);
	pthread_mutex_lock(&hold->lock);
	bool late = hold->chore != NULL;

	hold->chore = NULL;
	if (!late)
		await(hold, &hold->helped, UINT64_MAX);
	pthread_mutex_unlock(&hold->lock);
	if (late)
		work(context, 1);
}

/* With the lock. */
static void help_until_ready(struct rs_hold *hold)
{
	while (!hold->ready) {
		await(hold, &hold->called, UINT64_MAX);
		void (*work)(void *context, size_t member) = hold->chore;

		hold->called = false;
		hold->chore = NULL;
		if (!work)
			continue;
		pthread_mutex_unlock(&hold->lock);
		work(hold->chore_context, 1);
		pthread_mutex_lock(&hold->lock);
		hold->helped = true;
		announce(hold);
		pthread_mutex_lock(&hold->lock);
	}
}

/* With the lock, which keeps the caller waiting. */
static void run_errand(struct rs_hold *hold)
{
	if (hold->errand.run)
		hold->errand.run(hold->errand.context);
	hold->errand.run = NULL;
}

/* Hands the image over and waits. False if the time ran out before the release. */
static bool keep(struct rs_hold *hold, uint64_t until_us, const struct rs_capture_cost *so_far)
{
	pthread_mutex_lock(&hold->lock);
	rs_image_assign(hold->image_out, &hold->image);
	*hold->space_out = hold->space;
	*hold->cost_out = *so_far;
	rs_image_forget(&hold->image);
	hold->space = RS_NO_SPACE;
	if (hold->plan.repeat) {
		hold->image_out->residence = hold->residence.anonymous
						     ? hold->residence
						     : rs_capture_residence(hold->space_out->dir);
		run_errand(hold);
	}
	hold->ready = hold->called = hold->holding = true;
	announce(hold);
	pthread_mutex_lock(&hold->lock);
	await(hold, &hold->release, until_us);
	rs_summons_lift(&hold->summons);
	bool released = hold->release;

	hold->holding = false;
	pthread_mutex_unlock(&hold->lock);
	return released;
}

static int keep_child(void *context, struct rs_space *child, const struct rs_capture_cost *so_far,
		      struct rs_error *err)
{
	struct rs_hold *hold = context;

	hold->child = *child;
	hold->forked = true;
	*child = RS_NO_SPACE;
	if (keep(hold, rs_now_us() + hold->plan.longest_fork_us, so_far))
		return RS_OK;
	return rs_fail(err, RS_EEXPIRED,
		       "this daemon keeps a snapshot's child for at most %.10g s; raise its "
		       "max_hold, or use --private",
		       (double)hold->plan.longest_fork_us / 1e6);
}

/* Runs on the tracing thread. */
static int keep_stopped(void *context, const struct rs_stop *stop,
			const struct rs_capture_cost *so_far, struct rs_error *err)
{
	if (rs_stop_check_time(stop, err) < 0)
		return err->code;
	if (keep(context, stop->began_us + stop->max_pause_us, so_far))
		return RS_OK;
	return rs_fail(
		err, RS_EEXPIRED,
		"the lease of %.4g ms ran out and process %d ran on, so what was learnt during the "
		"hold is stale; discard it, and suspend again with a longer lease",
		(double)stop->max_pause_us / 1e3, stop->target->known_as);
}

/* True if there is another to make. */
static bool capture(struct rs_hold *hold)
{
	int status = rs_capture(&hold->plan, &hold->image, &hold->space, &hold->cost, &hold->err);
	bool stays = hold->plan.repeat && status == RS_OK && !hold->plan.repeat->left_tracees;

	pthread_mutex_lock(&hold->lock);
	hold->status = status;
	if (stays) { /* so it was released, by a caller that now waits */
		*hold->cost_out = hold->cost;
		run_errand(hold);
	}
	if (!hold->ready)
		hold->image_out = NULL;
	hold->ready = hold->called = hold->finished = true;
	hold->stays = stays;
	announce(hold);
	pthread_mutex_lock(&hold->lock);
	while (hold->stays && hold->finished)
		pthread_cond_wait(&hold->changed, &hold->lock);
	stays = hold->stays;
	pthread_mutex_unlock(&hold->lock);
	return stays;
}

static void *capture_each(void *argument)
{
	struct rs_hold *hold = argument;

	hold->tid = gettid();
	while (capture(hold))
		continue;
	return NULL;
}

/* It gets no signal but the SIGCHLD that it waits for, which we must not take from it. */
static int start_thread(struct rs_hold *hold, struct rs_error *err)
{
	sigset_t all;
	sigset_t ours;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &ours);
	int failure = pthread_create(&hold->thread, NULL, capture_each, hold);

	sigaddset(&ours, SIGCHLD);
	pthread_sigmask(SIG_SETMASK, &ours, NULL);
	hold->has_thread = failure == 0;
	return failure ? rs_fail_os(err, failure, "cannot start a thread") : RS_OK;
}

int rs_hold_begin(struct rs_hold *hold, const struct rs_capture_plan *plan, struct rs_image *image,
		  struct rs_space *space, struct rs_capture_cost *cost, struct rs_errand when_held,
		  struct rs_error *err)
{
	if (!hold->has_thread)
		*hold = (struct rs_hold){ .lock = PTHREAD_MUTEX_INITIALIZER,
					  .changed = PTHREAD_COND_INITIALIZER,
					  .child = RS_NO_SPACE };
	pthread_mutex_lock(&hold->lock);
	hold->ready = hold->called = hold->finished = hold->release = false;
	hold->plan = *plan;
	hold->plan.keep_stopped = keep_stopped;
	hold->plan.keep_child = keep_child;
	hold->plan.keeper = hold;
	hold->plan.pair = (struct rs_pair){ share_chore, hold };
	hold->cost = *cost;
	hold->image_out = image;
	hold->space_out = space;
	hold->cost_out = cost;
	hold->errand = when_held;
	hold->residence = (struct rs_residence){ 0 };
	announce(hold);
	if (!hold->has_thread && start_thread(hold, err) < 0)
		return err->code;
	hold->begun = true;
	/* We would only wait, and the stop would take that much longer. */
	struct rs_residence residence =
		plan->repeat ? rs_capture_residence(plan->target->dir) : (struct rs_residence){ 0 };

	pthread_mutex_lock(&hold->lock);
	hold->residence = residence;
	help_until_ready(hold);
	bool handed_over = hold->image_out != NULL;

	pthread_mutex_unlock(&hold->lock);
	return handed_over ? RS_OK : rs_hold_end(hold, cost, err);
}

bool rs_hold_lasts(struct rs_hold *hold)
{
	if (!hold->begun)
		return false;
	pthread_mutex_lock(&hold->lock);
	bool holding = hold->holding;

	pthread_mutex_unlock(&hold->lock);
	return holding && (!hold->forked || rs_space_lives(&hold->child));
}

const struct rs_space *rs_hold_space(const struct rs_hold *hold, const struct rs_space *process)
{
	return hold->begun && hold->forked ? &hold->child : process;
}

int rs_hold_end(struct rs_hold *hold, struct rs_capture_cost *cost, struct rs_error *err)
{
	return rs_hold_end_with(hold, cost, (struct rs_errand){ 0 }, err);
}

int rs_hold_end_with(struct rs_hold *hold, struct rs_capture_cost *cost, struct rs_errand when_free,
		     struct rs_error *err)
{
	pthread_mutex_lock(&hold->lock);
	if (hold->holding && hold->plan.repeat)
		rs_summons_issue(&hold->summons, hold->tid);
	hold->release = true;
	hold->cost_out = cost;
	hold->errand = when_free;
	announce(hold);
	pthread_mutex_lock(&hold->lock);
	while (!hold->finished)
		pthread_cond_wait(&hold->changed, &hold->lock);
	bool stays = hold->stays;

	pthread_mutex_unlock(&hold->lock);
	if (!stays)
		rs_hold_free(hold);
	rs_space_close(&hold->child);
	hold->begun = false;
	*cost = hold->cost;
	if (hold->status < 0)
		*err = hold->err;
	else
		run_errand(hold);
	return hold->status;
}

void rs_hold_free(struct rs_hold *hold)
{
	if (!hold->has_thread)
		return;
	pthread_mutex_lock(&hold->lock);
	hold->stays = false;
	announce(hold);
	pthread_join(hold->thread, NULL);
	rs_pause_await_detach(hold->tid);
	hold->has_thread = false;
}
