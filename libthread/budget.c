#include "libthread/budget.h"

#include <fcntl.h>

#include "base/clock.h"
#include "libthread/headroom.h"
#include "libthread/reading.h"

#define SAMPLE (2 * RS_MIB)
enum {
	SAMPLES = 4,
	PIECES = 512,
	MOST_SPEED_UP = 4, /* from threads, before the memory bus is full */
	ANALYSIS_SHARE = 8 /* the analyser's tables need about an eighth more */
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

int rs_budget_check_size(const struct rs_capture_plan *plan, uint64_t bytes, struct rs_error *err)
{
	if (plan->largest_image == 0 || bytes <= plan->largest_image)
		return RS_OK;
	return rs_fail(err, RS_ELIMIT,
		       "an image of process %d (%s) takes %.1f MiB, and this daemon allows %.1f "
		       "MiB; raise its max_memory, or use --private or `rootscan record --stream`",
		       plan->target->known_as, plan->target->name, (double)bytes / RS_MIB,
		       (double)plan->largest_image / RS_MIB);
}

int rs_budget_check(const struct rs_capture_plan *plan, const struct rs_space *space,
		    const struct rs_memory *outline, uint64_t bytes, uint64_t early_bytes,
		    struct rs_error *err)
{
	RS_AUTO_CLOSE int self = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/self");
	uint64_t needed = bytes + bytes / ANALYSIS_SHARE;
	uint64_t room = bytes > SAMPLE ? rs_memory_headroom(self) : UINT64_MAX;
	const struct rs_target *target = plan->target;

	if (rs_budget_check_size(plan, bytes, err) < 0)
		return err->code;
	if (needed > room)
		return rs_fail(
			err, RS_ELIMIT,
			"an image of process %d (%s) needs %.0f MiB of memory, and only %.0f MiB "
			"are available, so nothing was stopped; free some, leave this control "
			"group, or use `rootscan record --stream`",
			target->known_as, target->name, (double)needed / RS_MIB,
			(double)room / RS_MIB);
	uint64_t pause_us = estimate_copy_us(space, outline, bytes - early_bytes) /
			    rs_min(rs_max(plan->jobs, 1), MOST_SPEED_UP);

	if (pause_us > plan->max_pause_us)
		return rs_fail(
			err, RS_ELIMIT,
			"copying the %.0f MiB of process %d (%s) would pause it for at least "
			"%.4g ms, and the limit is %.4g ms, so nothing was stopped; raise "
			"--max-pause",
			(double)(bytes - early_bytes) / RS_MIB, target->known_as, target->name,
			(double)pause_us / 1e3, (double)plan->max_pause_us / 1e3);
	return RS_OK;
}
