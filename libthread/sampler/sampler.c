#include "libthread/sampler/sampler.h"

#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>

#include "libthread/sampler/run.h"

#define LEAST_RING (256 * RS_KIB)
#define MOST_RING (8 * RS_MIB)
#define MOST_SAMPLE_BYTES (64 * RS_MIB)
#define PREPARING_NS_PER_BYTE 0.5 /* a guess: what is left of it is waited for */

enum {
	ROOM_SHARE = 16, /* for the ring, and as much for samples */
	LOOK_MS = 2
};

static struct rs_sampler_run *new_run(size_t ring_size)
{
	struct rs_sampler_run *run = calloc(1, sizeof *run);

	if (!run)
		return NULL;
	pthread_mutex_init(&run->lock, NULL);
	run->origin = RS_NO_SPACE;
	run->fitter = RS_NO_FITTER;
	run->feed = RS_NO_FEED;
	run->feed.size = ring_size;
	return run;
}

/* Frees the run if it fails. */
static int start(struct rs_sampler_run **run, struct rs_error *err)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int failure = pthread_create(&(*run)->steering, NULL, rs_run_steer, *run);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (failure == 0)
		return RS_OK;
	free(*run);
	*run = NULL;
	return rs_fail_os(err, failure, "cannot start a thread");
}

void rs_sampler_end(struct rs_sampler_run **sampler)
{
	if (*sampler)
		pthread_join((*sampler)->steering, NULL);
	free(*sampler);
	*sampler = NULL;
}

int rs_sampler_check(struct rs_error *err)
{
	RS_AUTO_FREE struct rs_sampler_run *run = new_run(MOST_RING);

	if (!run)
		return rs_fail_memory(err);
	if (start(&run, err) < 0)
		return err->code;
	pthread_join(run->steering, NULL);
	*err = run->failure;
	return err->code;
}

static int check_request(const struct rs_sampling *sampling, struct rs_error *err)
{
	bool frees = false;
	bool known = sampling->point_count <= RS_SAMPLER_MOST_POINTS;

	for (size_t i = 0; known && i < sampling->point_count; i++) {
		known = sampling->points[i].role < RS_PROBE_ROLES;
		frees |= sampling->points[i].role == RS_PROBE_FREE;
		for (size_t earlier = 0; earlier < i; earlier++)
			known &= sampling->points[earlier].address != sampling->points[i].address;
	}
	if (!known || !frees)
		return rs_fail(
			err, RS_EPROTOCOL,
			"the allocator's entry points are malformed, repeated, more than %d, "
			"or without a free; report this",
			RS_SAMPLER_MOST_POINTS);
	if (!(sampling->budget > 0) || sampling->window_us == 0)
		return rs_fail(err, RS_EINVAL, "sampling needs a time and a budget above zero");
	return RS_OK;
}

/* The oldest, as the likeliest to last. */
static int choose_anchor(const struct rs_capture_plan *plan, pid_t *anchor, struct rs_error *err)
{
	const struct rs_target *target = plan->target;
	RS_AUTO_FREE struct rs_tids threads = { 0 };

	rs_proc_list_threads(target->tasks, &threads);
	for (size_t i = 0; i < threads.count; i++) {
		*anchor = threads.at[i];
		if (!rs_proc_state_is_dead(rs_proc_thread_state(target->tasks, *anchor)))
			return plan->authorise ? plan->authorise(plan->authority, *anchor, err)
					       : RS_OK;
	}
	return rs_target_ended(target, err);
}

static int begin(const struct rs_sampling *sampling, const struct rs_capture_plan *plan,
		 const struct rs_space *origin, struct rs_sampler_run **sampler,
		 struct rs_error *err)
{
	uint64_t share = rs_bound_room(&plan->bound, 0, UINT64_MAX).bytes / ROOM_SHARE;
	uint64_t sample_bytes = rs_min(share, MOST_SAMPLE_BYTES);
	size_t ring_size = MOST_RING;
	pid_t anchor = 0;

	while (ring_size > LEAST_RING && ring_size > share)
		ring_size /= 2;
	if (check_request(sampling, err) < 0 || choose_anchor(plan, &anchor, err) < 0)
		return err->code;
	if (!rs_bound_claim(&plan->bound, ring_size + sample_bytes))
		return rs_fail(
			err, RS_ELIMIT,
			"the daemon's other requests leave no memory for samples; try again");
	struct rs_sampler_run *run = *sampler = new_run(ring_size);

	if (!run)
		return rs_fail_memory(err);
	run->sampling = sampling;
	run->plan = plan;
	run->origin.memory = origin->memory;
	run->anchor = anchor;
	run->feed.least_size = run->matcher.least_size = sampling->least_size;
	run->feed.most_size = run->matcher.most_size =
		sampling->most_size ? sampling->most_size : UINT64_MAX;
	run->matcher.probes = &run->probes;
	run->matcher.room = sample_bytes;
	run->matcher.random = rs_now_us() * UINT64_C(0x9e3779b97f4a7c15) | 1;
	run->matcher.from_ns = RS_NEVER;
	for (size_t i = 0; i < sampling->point_count; i++)
		run->probes.at[run->probes.count++] =
			(struct rs_probe){ .role = (unsigned)sampling->points[i].role,
					   .address = sampling->points[i].address,
					   .since_ns = RS_NEVER };
	return start(sampler, err);
}

/* Until the snapshot is due, or the window's end is only `notice_ns` beyond the pacer's lead. */
static int await_time(struct rs_sampler_run *run, double notice_ns, struct rs_error *err)
{
	const struct rs_sampling *sampling = run->sampling;
	const struct rs_pacer *pacer = &run->pacer;

	for (;; poll(NULL, 0, LOOK_MS)) {
		pthread_mutex_lock(&run->lock);
		bool watching = run->phase == RS_RUN_WATCHING;
		bool come =
			pacer->due || (!pacer->ready && watching &&
				       pacer->end - pacer->now <= rs_pacer_lead(pacer) + notice_ns);

		*err = run->failure;
		pthread_mutex_unlock(&run->lock);
		if (err->code < 0 || come)
			return err->code;
		int word = sampling->go_on ? sampling->go_on(sampling->context, err) : RS_OK;

		if (word < 0)
			return err->code;
		if (word == RS_SAMPLED_ENOUGH && watching) {
			pthread_mutex_lock(&run->lock);
			rs_pacer_hurry(&run->pacer);
			pthread_mutex_unlock(&run->lock);
		}
	}
}

static int before_stop(void *context, struct rs_error *err)
{
	struct rs_sampler_run *run = context;
	const struct rs_target *target = run->plan->target;

	pthread_mutex_lock(&run->lock);
	bool spent = run->phase != RS_RUN_WATCHING && run->failure.code == RS_OK;

	run->pacer.ready = true;
	pthread_mutex_unlock(&run->lock);
	if (spent)
		return rs_fail(
			err, RS_EBUSY,
			"the snapshot of process %d (%s) failed, and its samples hold for no "
			"other; try again, without `--snapshot fork`",
			target->known_as, target->name);
	return await_time(run, 0, err);
}

/* A hit is in the feed before its thread can stop. */
static int while_stopped(void *context, const struct rs_image *image, struct rs_error *err)
{
	struct rs_sampler_run *run = context;
	const struct rs_capture_plan *plan = run->plan;

	pthread_mutex_lock(&run->lock);
	if (run->phase == RS_RUN_WATCHING) {
		run->stopped_at = *run->feed.produced;
		run->phase = RS_RUN_STOPPED;
	}
	pthread_mutex_unlock(&run->lock);
	return plan->while_stopped ? plan->while_stopped(plan->context, image, err) : RS_OK;
}

static int capture(struct rs_sampler_run *run, struct rs_image *image, struct rs_space *space,
		   struct rs_capture_cost *cost, struct rs_error *err)
{
	struct rs_capture_plan plan = *run->plan;
	double notice_ns =
		PREPARING_NS_PER_BYTE * (double)rs_capture_residence(plan.target->dir).anonymous;

	plan.before_stop = before_stop;
	plan.while_stopped = while_stopped;
	plan.context = run;
	if (await_time(run, notice_ns, err) < 0)
		return err->code;
	rs_space_close(space);
	return rs_capture(&plan, image, space, cost, err);
}

static int conclude(struct rs_sampler_run *run, struct rs_image *image, struct rs_error *err)
{
	struct rs_births *births = &image->births;
	bool whole = !run->pacer.interrupted;

	births->watched = true;
	births->window_us = births->sampled_us = (uint64_t)(run->lapse.wall / 1000);
	for (const struct rs_probe *probe = run->probes.at; probe < rs_array_end(&run->probes);
	     probe++) {
		if (probe->placed)
			rs_fitter_mend(probe, image);
		if (rs_probe_allocates(probe)) /* the kernel may have been slow to set it */
			births->sampled_us =
				rs_min(births->sampled_us, (uint64_t)(probe->exposure.wall / 1000));
	}
	if (rs_matcher_conclude(&run->matcher, whole ? NULL : &run->lapse, image, err) < 0)
		return err->code;
	births->cost_us += (uint64_t)(run->closing_ns / 1000);
	if (births->allocations == 0)
		rs_notes_remark(
			&image->notes, "nothing-sampled",
			"the process may have allocated all the same, unseen by this watch; "
			"raise --for or --budget, and run one `blame` at a time");
	if (births->unfollowed > 0)
		rs_notes_remark(
			&image->notes, "callers-missed",
			"%" PRIu64 " allocations came from places of which no call could be "
			"sampled, as the first never can; raise --for or --budget, or give --size",
			births->unfollowed);
	return RS_OK;
}

int rs_sampler_capture(const struct rs_sampling *sampling, const struct rs_capture_plan *plan,
		       struct rs_image *image, struct rs_space *space, struct rs_capture_cost *cost,
		       struct rs_sampler_run **sampler, struct rs_error *err)
{
	if (begin(sampling, plan, space, sampler, err) < 0) {
		rs_space_close(space);
		return err->code;
	}
	struct rs_sampler_run *run = *sampler;
	int status = capture(run, image, space, cost, err);

	pthread_mutex_lock(&run->lock);
	for (run->cancelled |= status < 0; run->phase != RS_RUN_OVER;) {
		pthread_mutex_unlock(&run->lock);
		poll(NULL, 0, 1);
		pthread_mutex_lock(&run->lock);
	}
	if (run->failure.code < 0) {
		*err = run->failure;
		status = err->code;
	} else if (status == RS_OK) {
		status = conclude(run, image, err);
	}
	rs_matcher_free(&run->matcher);
	pthread_mutex_unlock(&run->lock);
	malloc_trim(0); /* or the analyser would inherit the samples twice */
	if (status < 0) {
		rs_image_free(image);
		rs_space_close(space);
	} else if (image->store) {
		rs_sampler_end(
			sampler); /* the child that is streamed from has the breakpoints too */
	}
	return status;
}
