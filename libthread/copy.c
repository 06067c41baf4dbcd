#include "libthread/copy.h"

#include <inttypes.h>
#include <pthread.h>

#include "arch/arch.h"
#include "base/table.h"
#include "base/team.h"
#include "libthread/reading.h"

/* Small enough that we look at the clock often. */
#define BATCH_BYTES (2 * RS_MIB)
enum {
	BATCH_PIECES = 16
};

struct batch {
	struct rs_extent pieces[BATCH_PIECES];
	size_t count;
	size_t bytes;
};

/* One pass over the plan, shared by a team. */
struct pass {
	struct rs_copy *copy;
	const struct rs_space *space;
	const struct rs_stop *stop; /* or NULL */
	struct rs_progress *progress;
	uint64_t total;
	struct rs_error *err; /* member 0's */

	pthread_mutex_t lock; /* of the rest, and of the copy's `unreadable` */
	size_t index;         /* of the next extent */
	size_t offset;        /* within that */
	uint64_t taken;
	int status;
};

/* The first run of `rest` that is all within `done`, or all outside it. */
static struct rs_range first_run(const struct rs_ranges *done, struct rs_range rest, bool *within)
{
	size_t next = rs_array_search(done, rest.start);

	*within = next < done->count && done->at[next].start <= rest.start;
	if (next < done->count)
		rest.end = rs_min(rest.end, *within ? done->at[next].end : done->at[next].start);
	return rest;
}

/* Gives how many bytes have been handed out by now, or 0 if there is no more to do. */
static uint64_t take_batch(struct pass *pass, struct batch *batch)
{
	const struct rs_memory *plan = &pass->copy->plan;

	batch->count = batch->bytes = 0;
	pthread_mutex_lock(&pass->lock);
	while (pass->status == RS_OK && pass->index < plan->count && batch->count < BATCH_PIECES &&
	       batch->bytes < BATCH_BYTES) {
		const struct rs_extent *extent = &plan->at[pass->index];
		struct rs_range rest = { extent->range.start + pass->offset, extent->range.end };
		bool done;

		if (extent->content != RS_PRESENT || rs_range_size(rest) == 0) {
			pass->index++;
			pass->offset = 0;
			continue;
		}
		struct rs_range piece = first_run(&pass->copy->done, rest, &done);

		if (!done) {
			piece.end = rs_min(piece.end, rs_tile_end(piece.start));
			batch->pieces[batch->count++] =
				(struct rs_extent){ piece, RS_PRESENT,
						    extent->bytes + pass->offset };
			batch->bytes += rs_range_size(piece);
		}
		pass->offset += rs_range_size(piece);
	}
	uint64_t taken = pass->taken += batch->bytes;

	pthread_mutex_unlock(&pass->lock);
	return batch->count > 0 ? taken : 0;
}

static void give_up(struct pass *pass, int status)
{
	pthread_mutex_lock(&pass->lock);
	pass->status = status;
	pthread_mutex_unlock(&pass->lock);
}

static void run_pass(struct pass *pass, void (*work)(void *context, size_t member))
{
	pass->total = rs_memory_present_size(&pass->copy->plan) - rs_ranges_size(&pass->copy->done);
	size_t batches = rs_max(pass->total / BATCH_BYTES, pass->copy->plan.count / BATCH_PIECES);

	pthread_mutex_init(&pass->lock, NULL);
	if (pass->copy->pair && batches >= 2)
		pass->copy->pair->run(pass->copy->pair->owner, work, pass);
	else /* a thread is worth starting only for a few batches */
		rs_team_run(rs_min(pass->copy->jobs, batches / 2), work, pass);
	pthread_mutex_destroy(&pass->lock);
}

static void fault_in_batches(void *context, size_t member)
{
	struct pass *pass = context;
	struct batch batch;

	for (uint64_t taken; (taken = take_batch(pass, &batch)) != 0;) {
		for (size_t i = 0; i < batch.count; i++)
			rs_fault_in((void *)batch.pieces[i].bytes,
				    rs_range_size(batch.pieces[i].range));
		if (member == 0)
			rs_progress_report(pass->progress, "preparing", taken, pass->total);
	}
}

void rs_copy_fault_in(struct rs_copy *copy, struct rs_progress *progress)
{
	run_pass(&(struct pass){ .copy = copy, .progress = progress }, fault_in_batches);
}

static void copy_piece(struct pass *pass, struct rs_reading *reading, struct rs_extent piece)
{
	for (uint64_t at = piece.range.start; at < piece.range.end;) {
		at += rs_reading_copy(reading, at,
				      (uint8_t *)piece.bytes + (at - piece.range.start),
				      piece.range.end - at);
		if (at == piece.range.end)
			break;
		uint64_t page = rs_align_down(at, RS_PAGE);

		pthread_mutex_lock(&pass->lock);
		if (!rs_ranges_add(&pass->copy->unreadable,
				   (struct rs_range){ page, page + RS_PAGE }))
			pass->status = RS_ENOMEM;
		pthread_mutex_unlock(&pass->lock);
		at = page + RS_PAGE;
	}
}

static void copy_batches(void *context, size_t member)
{
	struct pass *pass = context;
	const struct rs_stop *stop = pass->stop;
	RS_CLEANUP(rs_reading_end)
	struct rs_reading reading = { .space = pass->space,
				      .fast = stop &&
					      rs_stop_witness(stop)->state == RS_TRACEE_STOPPED };
	struct batch batch;

	for (uint64_t taken; (taken = take_batch(pass, &batch)) != 0;) {
		/* Only the tracing thread can ask about the stop. */
		if (member == 0 && stop &&
		    (rs_stop_check_time(stop, pass->err) < 0 ||
		     rs_stop_check_intact(stop, pass->err) < 0)) {
			give_up(pass, pass->err->code);
			break;
		}
		for (size_t i = 0; i < batch.count; i++)
			copy_piece(pass, &reading, batch.pieces[i]);
		if (member == 0)
			rs_progress_report(pass->progress, "copying", taken, pass->total);
	}
}

static int run_copy(struct pass *pass)
{
	run_pass(pass, copy_batches);
	pass->copy->bytes += pass->taken;
	return pass->status == RS_ENOMEM ? rs_fail_memory(pass->err) : pass->status;
}

int rs_copy_run(struct rs_copy *copy, const struct rs_space *space, const struct rs_stop *stop,
		struct rs_error *err)
{
	return run_copy(&(struct pass){ .copy = copy, .space = space, .stop = stop, .err = err });
}

int rs_copy_run_unstopped(struct rs_copy *copy, const struct rs_space *space,
			  struct rs_progress *progress, struct rs_error *err)
{
	return run_copy(
		&(struct pass){ .copy = copy, .space = space, .progress = progress, .err = err });
}

int rs_copy_commit(struct rs_copy *copy, struct rs_image *image, struct rs_error *err)
{
	rs_ranges_normalise(&copy->unreadable);
	if (!rs_memory_add_outside(&image->memory, &copy->plan, &copy->unreadable))
		return rs_fail_memory(err);
	for (size_t i = 0; i < copy->unreadable.count; i++)
		rs_notes_gap(&image->notes, "unreadable-memory", 0, copy->unreadable.at[i].start,
			     "%" PRIu64 " bytes at 0x%" PRIx64 " could not be read",
			     rs_range_size(copy->unreadable.at[i]), copy->unreadable.at[i].start);
	return RS_OK;
}

void rs_copy_free(struct rs_copy *copy)
{
	rs_array_free(&copy->plan);
	rs_ranges_free(&copy->done);
	rs_ranges_free(&copy->unreadable);
}
