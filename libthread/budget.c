#include "libthread/budget.h"

#include <stdio.h>

#include "base/clock.h"
#include "libimage/sample.h"
#include "libthread/files.h"
#include "libthread/fork.h"
#include "libthread/fork_hint.h"
#include "libthread/memory_plan.h"
#include "libthread/reading.h"

#define SAMPLE (2 * RS_MIB)
#define STREAM_BUFFERS (6 * RS_MIB) /* for compressing a recording */
enum {
	SAMPLES = 4,
	PIECES = 512,
	LISTED_BYTES = 128, /* for each mapping, and each run of pages */
	MOST_SPEED_UP = 4   /* from threads, before the memory bus is full */
};

/* Copies the pages from extent `*index` on, as far as a sample goes. Gives microseconds a byte. */
static double time_sample(const struct rs_space *space, const struct rs_memory *outline,
			  size_t *index, uint64_t *offset, void *scratch)
{
	RS_CLEANUP(rs_reading_end) struct rs_reading reading = { .space = space, .fast = true };
	uint64_t began = rs_now_us();
	size_t count = 0;
	size_t bytes = 0;
	size_t got = 0;

	while (*index < outline->count && count < PIECES && bytes < SAMPLE) {
		const struct rs_extent *extent = &outline->at[*index];
		size_t size = rs_min(rs_range_size(extent->range) - *offset, SAMPLE - bytes);

		if (extent->content != RS_PRESENT || size == 0) {
			++*index;
			*offset = 0;
			continue;
		}
		got += rs_reading_copy(&reading, extent->range.start + *offset,
				       (uint8_t *)scratch + bytes, size);
		count++;
		bytes += size;
		*offset += size;
	}
	return got > 0 ? (double)(rs_now_us() - began) / (double)got : 0;
}

/* The best of a few samples, so that a busy machine causes no refusal. The pause has its own
 * check. */
static uint64_t estimate_copy_us(const struct rs_space *space, const struct rs_memory *outline,
				 uint64_t bytes)
{
	RS_AUTO_FREE void *scratch = malloc(SAMPLE);
	size_t index = 0;
	uint64_t offset = 0;
	double best = 0;

	for (int i = 0; scratch && bytes > SAMPLES * SAMPLE && i < SAMPLES; i++) {
		double rate = time_sample(space, outline, &index, &offset, scratch);

		if (rate > 0 && (best == 0 || rate < best))
			best = rate;
	}
	return (uint64_t)(best * (double)bytes);
}

int rs_budget_check_pause(const struct attempt *attempt, uint64_t bytes, struct rs_error *err)
{
	const struct rs_capture_plan *plan = attempt->plan;
	uint64_t pause_us = estimate_copy_us(&attempt->survey.space, &attempt->outline, bytes) /
			    rs_min(rs_max(plan->jobs, 1), MOST_SPEED_UP);

	if (pause_us > plan->max_pause_us)
		return rs_fail(
			err, RS_ELIMIT,
			"copying the %.0f MiB of process %d (%s) would pause it for at least "
			"%.4g ms, and the limit is %.4g ms, so nothing was stopped; raise "
			"--max-pause",
			(double)bytes / RS_MIB, plan->target->known_as, plan->target->name,
			(double)pause_us / 1e3, (double)plan->max_pause_us / 1e3);
	return RS_OK;
}

/* What one way of holding an image takes. */
struct price {
	uint64_t least;
	uint64_t ample;
};

static struct price price_of(const struct rs_guess *guess, enum rs_purpose purpose, bool streamed,
			     uint64_t beside)
{
	return (struct price){ rs_load_needs(guess->low, purpose, streamed) + beside +
				       RS_LEAST_ROOM,
			       rs_load_ample(guess->high, purpose, streamed) + beside };
}

static size_t read_page(void *reading, uint64_t address, void *into, size_t length)
{
	return rs_reading_copy(reading, address, into, length);
}

/* A fork's outline has only what its child would lack. */
static int take_sample(const struct attempt *attempt, struct rs_guess *guess, struct rs_error *err)
{
	const struct rs_space *space = &attempt->survey.space;
	RS_AUTO_FREE struct rs_memory all = { 0 };
	RS_CLEANUP(rs_reading_end) struct rs_reading reading = { .space = space };
	const struct rs_sampler sampler = { &space->mappings,
					    attempt->fork ? &all : &attempt->outline, read_page,
					    &reading };
	struct rs_notes ignored = { 0 };

	if (attempt->fork &&
	    rs_outline_all(space, &space->mappings, false, NULL, &all, &ignored, err) < 0)
		return err->code;
	*guess = rs_sample_load(&sampler, guess->low.bytes);
	rs_files_open(space, attempt->image);
	guess->high.debug_bytes = rs_image_debug_size(attempt->image);
	return RS_OK;
}

/* `by_fork` is 0 unless a fork that was not asked for would take less. */
static int refuse(const struct attempt *attempt, struct rs_room room, struct price price,
		  uint64_t by_fork, struct rs_error *err)
{
	const struct rs_capture_plan *plan = attempt->plan;
	char subject[sizeof err->message / 2];
	char fork[96] = "";
	char ways[sizeof fork + 96] = "";

	snprintf(subject, sizeof subject, "%s%.260s%s%s process %d (%s)",
		 plan->objection ? "a fork cannot be made (" : "",
		 plan->objection ? plan->objection : "", plan->objection ? "); " : "",
		 attempt->streamed ? "streaming" : "an image of", plan->target->known_as,
		 plan->target->name);
	if (by_fork != 0 && rs_fork_might_work(plan, &attempt->survey.space))
		snprintf(fork, sizeof fork,
			 "give --snapshot fork, for which %.0f MiB should do; or ",
			 (double)(by_fork + room.beside) / RS_MIB + 2);
	if (plan->all_memory && !plan->at_exit)
		snprintf(ways, sizeof ways,
			 "%swrite a file with `rootscan record --stream`, and analyse it elsewhere",
			 fork);
	return rs_bound_refuse(room, subject, price.least, price.ample,
			       attempt->earlier && attempt->earlier->stops > 0
				       ? "it was not copied"
				       : "nothing was stopped",
			       ways, err);
}

int rs_budget_decide(struct attempt *attempt, uint64_t copied, uint64_t in_child,
		     struct rs_error *err)
{
	const struct rs_capture_plan *plan = attempt->plan;
	const struct rs_bound *bound = &plan->bound;
	enum rs_purpose purpose = plan->all_memory ? bound->purpose : RS_FOR_RECORD;
	uint64_t bytes = copied + in_child;
	uint64_t beside =
		rs_mirror_waste(&attempt->outline) +
		(attempt->survey.space.mappings.count + attempt->outline.count) * LISTED_BYTES +
		(plan->list_memory ? STREAM_BUFFERS : 0);
	struct rs_guess guess = { { .bytes = bytes }, rs_load_heavy(bytes) };
	/* A repeated hold reuses the memory of the last one. */
	struct rs_room room = rs_bound_room(bound, 0, !plan->repeat);
	/* The child is killed unless as much stays free. */
	uint64_t for_child = attempt->fork && room.limiter == RS_BY_FREE_MEMORY
				     ? 2 * attempt->fork->survey.room.reserve
				     : 0;
	bool sampled = purpose != RS_FOR_RECORD &&
		       (bound->account.ledger ||
			rs_load_ample(guess.high, purpose, false) + for_child > room.bytes);

	if (sampled && take_sample(attempt, &guess, err) < 0)
		return err->code;
	struct price whole = price_of(&guess, purpose, false, beside);
	struct price streamed = price_of(&guess, purpose, true, beside + copied);

	/* In doubt, the way that is surer to give an answer. */
	attempt->streamed = in_child > 0 && whole.ample + for_child > room.bytes &&
			    streamed.least < whole.least;
	struct price chosen = attempt->streamed ? streamed : whole;

	if (chosen.least > room.bytes || !rs_bound_claim(bound, chosen.least)) {
		uint64_t by_fork = price_of(&guess, purpose, true, beside).ample;

		return refuse(attempt, rs_bound_room(bound, 0, !plan->repeat), chosen,
			      by_fork < whole.ample ? by_fork : 0, err);
	}
	attempt->room = room;
	attempt->image->room = rs_room_for_image(room, plan->jobs);
	attempt->image->purpose = purpose;
	attempt->image->guess = sampled ? guess.high : (struct rs_load){ 0 };
	return RS_OK;
}

int rs_budget_check_size(const struct attempt *attempt, uint64_t bytes, struct rs_error *err)
{
	const struct rs_target *target = attempt->plan->target;
	char subject[RS_NAME_SIZE + 64];

	if (bytes <= attempt->room.bytes && rs_bound_claim(&attempt->plan->bound, bytes))
		return RS_OK;
	snprintf(subject, sizeof subject, "process %d (%s) has grown: its image", target->known_as,
		 target->name);
	return rs_bound_refuse(attempt->room, subject, bytes,
			       rs_load_ample(rs_load_heavy(bytes), attempt->image->purpose, false),
			       "it was not copied", "", err);
}
