#include "libthread/sampler/run.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sys/resource.h>

#define MAPPINGS_LAST_US (100 * RS_MILLISECOND)

enum {
	TICK_MS = 1,
	TOLD_PAGES = 2048
};

/* What only the reading thread uses. */
struct reader {
	struct rs_sampler_run *run;
	struct rs_space space;
	int statm; /* of the anchor */
	uint64_t mappings_read_us;
	uint64_t told[TOLD_PAGES]; /* numbers of pages whose depth the kernel has been told */
	uint64_t losses;
	uint64_t first_cpu_us;
};

static uint64_t now_ns(void)
{
	return 1000 * (rs_now_us() + 1);
}

static void fail(struct rs_sampler_run *run, const struct rs_error *err)
{
	if (run->failure.code == RS_OK)
		run->failure = *err;
	run->cancelled = true;
}

/* Gives how many of the copied pages are the stack's, and spares the kernel the others next time.
 */
static size_t learn_depth(struct reader *reader, uint64_t sp, size_t pages)
{
	uint64_t number = sp / RS_PAGE;
	uint64_t *told = &reader->told[rs_map_hash(&number, sizeof number) % TOLD_PAGES];
	struct rs_error ignored;

	if (pages < RS_MOST_STACK_PAGES || *told == number)
		return pages;
	if (!rs_mappings_find(&reader->space.mappings, sp) &&
	    rs_now_us() - reader->mappings_read_us > MAPPINGS_LAST_US) {
		rs_space_read_mappings(&reader->space, &ignored);
		reader->mappings_read_us = rs_now_us();
	}
	const struct rs_mapping *stack = rs_mappings_find(&reader->space.mappings, sp);

	if (!stack)
		return pages;
	pages = rs_min(stack->range.end / RS_PAGE - number, pages);
	rs_feed_set_depth(&reader->run->feed, number, pages);
	*told = pages == RS_MOST_STACK_PAGES ? number : 0;
	return pages;
}

static void take_hit(void *context, const struct rs_hit *hit, const struct rs_hit_stack *stack,
		     size_t pages)
{
	struct reader *reader = context;

	rs_matcher_take(&reader->run->matcher, hit, stack, learn_depth(reader, hit->sp, pages));
}

/* As clock_getcpuclockid() makes it, but without a system call. */
static uint64_t cpu_time_us(const struct rs_target *target)
{
	struct timespec time = { 0 };

	clock_gettime((clockid_t)(~(unsigned)target->pid << 3 | 2), &time);
	return (uint64_t)time.tv_sec * RS_SECOND + (uint64_t)time.tv_nsec / 1000;
}

static void keep_accounts(struct reader *reader)
{
	struct rs_sampler_run *run = reader->run;
	struct rs_lapse last = run->lapse;
	uint64_t cpu_us = rs_max(cpu_time_us(run->plan->target), reader->first_cpu_us);

	run->lapse = (struct rs_lapse){ (double)(now_ns() - run->began_ns),
					1000.0 * (double)(cpu_us - reader->first_cpu_us),
					run->matcher.cost_ns };
	for (struct rs_probe *probe = run->probes.at;
	     probe < run->probes.at + run->sampling->point_count; probe++) {
		if (run->pacer.pace == RS_PACE_ENDING)
			probe->since_ns = RS_NEVER;
		if (probe->since_ns == RS_NEVER || run->matcher.from_ns == RS_NEVER)
			continue;
		probe->exposure.wall += run->lapse.wall - last.wall;
		probe->exposure.cpu += run->lapse.cpu - last.cpu;
		probe->exposure.cost += run->lapse.cost - last.cost;
	}
	rs_pacer_tick(&run->pacer, &run->probes, &run->lapse, run->matcher.busiest_ns);
}

/* A thread lets go of its address space before anything else shows that it ends. */
static int check_process(const struct reader *reader, struct rs_error *err)
{
	const struct rs_target *target = reader->run->plan->target;
	const struct rs_space *origin = &reader->run->origin;
	char size = '0';

	if (pread(reader->statm, &size, 1, 0) == 1 && size != '0' && rs_space_lives(origin))
		return RS_OK;
	poll(NULL, 0, 50); /* for the other threads to follow it */
	if (rs_space_lives(origin))
		return rs_fail(
			err, RS_EBUSY,
			"the oldest thread of process %d (%s) ended, and took the probes with "
			"it; try again",
			target->known_as, target->name);
	return rs_fail(err, RS_ENOPROCESS,
		       "process %d (%s) ended or replaced its program while it was watched; watch "
		       "for less time, or use `leaks --at-exit --stacks`",
		       target->known_as, target->name);
}

/* True if that was the last time. */
static bool read_once(struct reader *reader)
{
	struct rs_sampler_run *run = reader->run;
	bool stopped = run->phase == RS_RUN_STOPPED;
	bool all = rs_feed_drain(&run->feed, stopped ? run->stopped_at : *run->feed.produced,
				 take_hit, reader);
	uint64_t losses = *run->feed.lost;
	struct rs_error err;

	if (losses != reader->losses && run->matcher.from_ns != RS_NEVER) {
		rs_matcher_restart(&run->matcher, now_ns());
		run->pacer.interrupted = true;
	}
	reader->losses = losses;
	if (check_process(reader, &err) < 0)
		fail(run, &err);
	if (stopped)
		run->closing_ns = rs_pacer_cost_of_closing(&run->pacer, &run->probes, NULL) *
				  run->lapse.cost / (run->pacer.spent + 1);
	else
		keep_accounts(reader);
	return run->cancelled || (stopped && all);
}

static void *read_hits(void *context)
{
	struct reader *reader = context;

	for (bool last = false; !last;) {
		poll(NULL, 0, TICK_MS);
		pthread_mutex_lock(&reader->run->lock);
		last = read_once(reader);
		if (last)
			reader->run->phase = RS_RUN_OVER;
		pthread_mutex_unlock(&reader->run->lock);
	}
	return NULL;
}

static double price_of(const struct rs_sampler_run *run, const struct rs_probe *probe)
{
	return probe->landing.stepped ? run->prices.stepped_ns : run->prices.emulated_ns;
}

static bool sees_every_free(const struct rs_probes *probes)
{
	for (size_t i = 0; i < probes->count; i++)
		if (rs_probe_frees(&probes->at[i]) && !probes->at[i].open)
			return false;
	return true;
}

/* This and the next let go of the lock while they wait for the kernel. */
static void open_probe(struct rs_sampler_run *run, struct rs_probe *probe)
{
	struct rs_probe placed = *probe;
	struct rs_error err = { 0 };

	pthread_mutex_unlock(&run->lock);
	placed.placed = placed.placed || rs_fitter_place(&run->fitter, &placed);
	int event = placed.placed ? rs_fitter_fit(&run->fitter, &run->feed, &placed,
						  (size_t)(probe - run->probes.at), &err)
				  : -1;

	pthread_mutex_lock(&run->lock);
	if (event < 0) {
		probe->refused = true;
		if (!rs_probe_is_result(probe))
			fail(run, &err);
		return;
	}
	probe->placed = probe->open = true;
	probe->file = placed.file;
	probe->offset = placed.offset;
	probe->landing = placed.landing;
	probe->covered = placed.covered;
	probe->event = event;
	probe->hit_ns = price_of(run, probe);
	probe->since_ns = now_ns();
	if (run->phase == RS_RUN_WATCHING && rs_probe_frees(probe) && sees_every_free(&run->probes))
		run->matcher.from_ns = probe->since_ns;
}

static void close_probe(struct rs_sampler_run *run, struct rs_probe *probe)
{
	uint64_t began_ns = now_ns();

	probe->open = false;
	if (run->phase == RS_RUN_WATCHING) {
		probe->since_ns = RS_NEVER;
		run->pacer.interrupted = true;
		if (rs_probe_frees(probe))
			rs_matcher_restart(&run->matcher, RS_NEVER);
	}
	pthread_mutex_unlock(&run->lock);
	rs_close(&probe->event);
	pthread_mutex_lock(&run->lock);
	run->pacer.closing += ((double)(now_ns() - began_ns) - run->pacer.closing) / 4;
}

static void steer(struct rs_sampler_run *run)
{
	struct rs_probe *probe = run->phase == RS_RUN_WATCHING && !run->cancelled
					 ? rs_pacer_choose(&run->pacer, &run->probes)
					 : NULL;

	if (probe) {
		(probe->open ? close_probe : open_probe)(run, probe);
		return;
	}
	pthread_mutex_unlock(&run->lock);
	poll(NULL, 0, TICK_MS);
	pthread_mutex_lock(&run->lock);
}

static int place_points(struct rs_sampler_run *run, struct rs_error *err)
{
	for (struct rs_probe *probe = run->probes.at; probe < rs_array_end(&run->probes); probe++) {
		probe->placed = rs_fitter_place(&run->fitter, probe);
		if (!probe->placed)
			return rs_fail(err, RS_EUNSUPPORTED,
				       "cannot probe the allocator at %#" PRIx64
				       ": that is not code of a readable file, or the process has "
				       "patched it; use `leaks --at-exit --stacks`",
				       probe->address);
	}
	return RS_OK;
}

/* Were probes among the tracing thread's descriptors, its death could wait for them to close, one
 * by one, while the process is stopped. Nor does a fork inherit them so. */
static int prepare(struct rs_sampler_run *run, struct reader *reader, struct rs_error *err)
{
	unsigned kept = run->plan ? (unsigned)run->origin.memory : STDERR_FILENO;

	if (close_range(kept + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0 ||
	    (kept > STDERR_FILENO + 1 && close_range(STDERR_FILENO + 1, kept - 1, 0) < 0))
		return rs_fail_os(err, errno, "cannot give the sampler descriptors of its own");
	setpriority(PRIO_PROCESS, 0, PRIO_MIN); /* if we may: lateness costs the process */
	if (rs_feed_open(&run->feed, err) < 0 ||
	    rs_prices_measure(&run->prices, &run->feed, err) < 0)
		return err->code;
	if (!run->plan)
		return RS_OK;
	rs_space_open(&reader->space, run->anchor);
	reader->statm = rs_proc_open(AT_FDCWD, 0, "/proc/%d/task/%d/statm", run->plan->target->pid,
				     run->anchor);
	int status = rs_fitter_open(&run->fitter, run->anchor, run->plan->target->reader, err);

	if (status == RS_OK)
		status = place_points(run, err);
	/* Last: in another program, the points could lie amid instructions. */
	return check_process(reader, err) < 0 ? err->code : status;
}

static void watch(struct rs_sampler_run *run, struct reader *reader)
{
	struct rs_error err;
	pthread_t reading;

	run->pacer = rs_pacer_new(run->sampling->budget, 1000.0 * (double)run->sampling->window_us,
				  run->prices.closing_ns);
	run->began_ns = now_ns();
	reader->first_cpu_us = cpu_time_us(run->plan->target);
	int failure = pthread_create(&reading, NULL, read_hits, reader);

	if (failure != 0) {
		rs_error_set(&err, RS_ESYSTEM, failure, "cannot start a thread");
		fail(run, &err);
		return;
	}
	for (run->phase = RS_RUN_WATCHING; run->phase != RS_RUN_OVER;)
		steer(run);
	pthread_join(reading, NULL);
}

void *rs_run_steer(void *context)
{
	struct rs_sampler_run *run = context;
	struct reader reader = { .run = run, .space = RS_NO_SPACE, .statm = -1 };
	struct rs_error err;
	int status = prepare(run, &reader, &err);

	pthread_mutex_lock(&run->lock);
	if (status < 0)
		fail(run, &err);
	else if (run->plan)
		watch(run, &reader);
	run->phase = RS_RUN_OVER;
	for (struct rs_probe *probe; (probe = rs_hottest_probe(&run->probes));)
		close_probe(run, probe);
	pthread_mutex_unlock(&run->lock);
	rs_feed_close(&run->feed);
	rs_fitter_close(&run->fitter);
	rs_space_close(&reader.space);
	rs_space_close(&run->origin);
	rs_close(&reader.statm);
	return NULL;
}
