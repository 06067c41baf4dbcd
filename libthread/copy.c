#include "libthread/copy.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/uio.h>

#include "arch/x86_64/abi.h"
#include "base/table.h"
#include "base/team.h"
#include "libthread/arena.h"

/* One system call's worth: small enough that we look at the clock often. */
#define BATCH_BYTES (2 * RS_MIB)
enum {
	BATCH_PIECES = 256
};

struct batch {
	struct iovec local[BATCH_PIECES];
	struct iovec remote[BATCH_PIECES];
	size_t count;
	size_t bytes;
};

/* One pass over the plan, shared by a team. */
struct pass {
	struct rs_copy *copy;
	const struct rs_space *space;
	const struct rs_stop *stop;
	/* The fast way looks the thread up on each call. One that is not stopped may by then run a
	 * set-uid program, while the slow way stays bound to what was authorised. */
	bool pinned;
	struct rs_progress *progress;
	uint64_t total;
	struct rs_error *err; /* member 0's */

	pthread_mutex_t lock; /* of the rest, and of the copy's `unreadable` */
	size_t index;         /* of the next extent */
	size_t offset;        /* within that */
	uint64_t taken;
	int status;
};

/* Gives how many bytes have been handed out by now, or 0 if there is no more to do. */
static uint64_t take_batch(struct pass *pass, struct batch *batch)
{
	const struct rs_memory *plan = &pass->copy->plan;

	batch->count = batch->bytes = 0;
	pthread_mutex_lock(&pass->lock);
	while (pass->status == RS_OK && pass->index < plan->count && batch->count < BATCH_PIECES &&
	       batch->bytes < BATCH_BYTES) {
		const struct rs_extent *extent = &plan->at[pass->index];
		uint64_t address = extent->range.start + pass->offset;
		size_t size = rs_min(extent->range.end, rs_tile_end(address)) - address;

		if (extent->content != RS_PRESENT || size == 0) {
			pass->index++;
			pass->offset = 0;
			continue;
		}
		batch->local[batch->count] =
			(struct iovec){ (void *)(extent->bytes + pass->offset), size };
		batch->remote[batch->count++] = (struct iovec){ (void *)(uintptr_t)address, size };
		batch->bytes += size;
		pass->offset += size;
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
	pass->total = rs_memory_present_size(&pass->copy->plan);
	pthread_mutex_init(&pass->lock, NULL);
	/* A thread is worth starting only for a few batches. */
	rs_team_run(rs_min(pass->copy->jobs, pass->total / (2 * BATCH_BYTES)), work, pass);
	pthread_mutex_destroy(&pass->lock);
}

static void fault_in_batches(void *context, size_t member)
{
	struct pass *pass = context;
	struct batch batch;

	for (uint64_t taken; (taken = take_batch(pass, &batch)) != 0;) {
		for (size_t i = 0; i < batch.count; i++)
			rs_fault_in(batch.local[i].iov_base, batch.local[i].iov_len);
		if (member == 0)
			rs_progress_report(pass->progress, "preparing", taken, pass->total);
	}
}

void rs_copy_fault_in(struct rs_copy *copy, struct rs_progress *progress)
{
	run_pass(&(struct pass){ .copy = copy, .progress = progress }, fault_in_batches);
}

/* The slow way, which also reaches pages that the process itself may not read. */
static void salvage(struct pass *pass, struct iovec local, uint64_t address, size_t done)
{
	while (done < local.iov_len) {
		done += rs_space_read(pass->space, address + done, (uint8_t *)local.iov_base + done,
				      local.iov_len - done);
		if (done == local.iov_len)
			break;
		uint64_t page = rs_align_down(address + done, RS_PAGE);

		pthread_mutex_lock(&pass->lock);
		if (!rs_ranges_add(&pass->copy->unreadable,
				   (struct rs_range){ page, page + RS_PAGE }))
			pass->status = RS_ENOMEM;
		pthread_mutex_unlock(&pass->lock);
		done = page + RS_PAGE - address;
	}
}

static void copy_batch(struct pass *pass, struct batch *batch)
{
	for (size_t next = 0; next < batch->count; next++) {
		size_t left = batch->count - next;
		ssize_t got = pass->pinned ? process_vm_readv(pass->space->tid, &batch->local[next],
							      left, &batch->remote[next], left, 0)
					   : 0;
		size_t done = got > 0 ? (size_t)got : 0;

		for (; next < batch->count && done >= batch->local[next].iov_len; next++)
			done -= batch->local[next].iov_len;
		if (next < batch->count)
			salvage(pass, batch->local[next], (uintptr_t)batch->remote[next].iov_base,
				done);
	}
}

static void copy_batches(void *context, size_t member)
{
	struct pass *pass = context;
	struct batch batch;

	while (take_batch(pass, &batch) != 0) {
		/* Only the tracing thread can ask about the stop. */
		if (member == 0 && (rs_stop_check_time(pass->stop, pass->err) < 0 ||
				    rs_stop_check_intact(pass->stop, pass->err) < 0))
			give_up(pass, pass->err->code);
		else
			copy_batch(pass, &batch);
	}
}

int rs_copy_run(struct rs_copy *copy, const struct rs_space *space, const struct rs_stop *stop,
		struct rs_error *err)
{
	struct pass pass = { .copy = copy,
			     .space = space,
			     .stop = stop,
			     .pinned = rs_stop_witness(stop)->state == RS_TRACEE_STOPPED,
			     .err = err };

	run_pass(&pass, copy_batches);
	copy->bytes += pass.taken;
	return pass.status == RS_ENOMEM ? rs_fail_memory(err) : pass.status;
}

static void copy_child_batches(void *context, size_t member)
{
	struct pass *pass = context;
	struct batch batch;

	for (uint64_t taken; (taken = take_batch(pass, &batch)) != 0;) {
		copy_batch(pass, &batch);
		if (member == 0)
			rs_progress_report(pass->progress, "copying", taken, pass->total);
	}
}

int rs_copy_run_from_child(struct rs_copy *copy, const struct rs_space *child,
			   struct rs_progress *progress, struct rs_error *err)
{
	/* Not the fast way: that pins each page, for which the kernel first gives the child a copy
	 * of its own, at the process's expense. */
	struct pass pass = { .copy = copy, .space = child, .progress = progress };

	run_pass(&pass, copy_child_batches);
	copy->bytes += pass.taken;
	return pass.status == RS_ENOMEM ? rs_fail_memory(err) : pass.status;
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
	rs_ranges_free(&copy->unreadable);
}
