#include "libthread/hold.h"

#include "libthread/stop.h"

/* Hands the image over and waits. False if the time ran out before the release. */
static bool keep(struct rs_hold *hold, uint64_t until_us, const struct rs_capture_cost *so_far)
{
	struct timespec expiry = rs_timespec(until_us);

	pthread_mutex_lock(&hold->lock);
	*hold->image_out = hold->image;
	*hold->space_out = hold->space;
	*hold->cost_out = *so_far;
	hold->image = (struct rs_image){ 0 };
	hold->space = RS_NO_SPACE;
	hold->ready = hold->holding = true;
	pthread_cond_broadcast(&hold->changed);
	while (!hold->release &&
	       pthread_cond_clockwait(&hold->changed, &hold->lock, CLOCK_MONOTONIC, &expiry) == 0)
		continue;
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

static void *capture(void *argument)
{
	struct rs_hold *hold = argument;
	int status = rs_capture(&hold->plan, &hold->image, &hold->space, &hold->cost, &hold->err);

	pthread_mutex_lock(&hold->lock);
	hold->status = status;
	if (!hold->ready)
		hold->image_out = NULL;
	hold->ready = true;
	pthread_cond_broadcast(&hold->changed);
	pthread_mutex_unlock(&hold->lock);
	return NULL;
}

int rs_hold_begin(struct rs_hold *hold, const struct rs_capture_plan *plan, struct rs_image *image,
		  struct rs_space *space, struct rs_capture_cost *cost, struct rs_error *err)
{
	*hold = (struct rs_hold){ .lock = PTHREAD_MUTEX_INITIALIZER,
				  .changed = PTHREAD_COND_INITIALIZER,
				  .plan = *plan,
				  .child = RS_NO_SPACE,
				  .cost = *cost,
				  .image_out = image,
				  .space_out = space,
				  .cost_out = cost };
	hold->plan.keep_stopped = keep_stopped;
	hold->plan.keep_child = keep_child;
	hold->plan.keeper = hold;
	int failure = pthread_create(&hold->thread, NULL, capture, hold);

	if (failure != 0)
		return rs_fail_os(err, failure, "cannot start a thread");
	hold->begun = true;
	pthread_mutex_lock(&hold->lock);
	while (!hold->ready)
		pthread_cond_wait(&hold->changed, &hold->lock);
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
	pthread_mutex_lock(&hold->lock);
	hold->release = true;
	pthread_cond_broadcast(&hold->changed);
	pthread_mutex_unlock(&hold->lock);
	pthread_join(hold->thread, NULL);
	rs_space_close(&hold->child);
	hold->begun = false;
	*cost = hold->cost;
	if (hold->status < 0)
		*err = hold->err;
	return hold->status;
}
