#include "libthread/copy.h"

#include <inttypes.h>
#include <sys/uio.h>

#include "arch/x86_64/abi.h"

/* One system call's worth: small enough that we look at the clock often. */
#define BATCH_BYTES (4 * RS_MIB)
enum {
	BATCH_PIECES = 512
};

struct batch {
	struct iovec local[BATCH_PIECES];
	struct iovec remote[BATCH_PIECES];
	size_t count;
	size_t bytes;
};

/* The slow way, which also reaches pages that the process itself may not read. */
static bool salvage(struct rs_copy *copy, const struct rs_space *space, struct iovec local,
		    uint64_t address, size_t done)
{
	while (done < local.iov_len) {
		done += rs_space_read(space, address + done, (uint8_t *)local.iov_base + done,
				      local.iov_len - done);
		if (done == local.iov_len)
			break;
		uint64_t page = rs_align_down(address + done, RS_PAGE);

		if (!rs_ranges_add(&copy->unreadable, (struct rs_range){ page, page + RS_PAGE }))
			return false;
		done = page + RS_PAGE - address;
	}
	return true;
}

static bool run_batch(struct rs_copy *copy, const struct rs_space *space, struct batch *batch)
{
	for (size_t next = 0; next < batch->count; next++) {
		size_t left = batch->count - next;
		ssize_t got = process_vm_readv(space->tid, &batch->local[next], left,
					       &batch->remote[next], left, 0);
		size_t done = got > 0 ? (size_t)got : 0;

		for (; next < batch->count && done >= batch->local[next].iov_len; next++)
			done -= batch->local[next].iov_len;
		if (next < batch->count && !salvage(copy, space, batch->local[next],
						    (uintptr_t)batch->remote[next].iov_base, done))
			return false;
	}
	copy->bytes += batch->bytes;
	return true;
}

/* Fills a batch from the plan, going on from extent `*index` and `*offset` within it. */
static void fill_batch(const struct rs_memory *plan, size_t *index, size_t *offset,
		       struct batch *batch)
{
	batch->count = batch->bytes = 0;
	while (*index < plan->count && batch->count < BATCH_PIECES && batch->bytes < BATCH_BYTES) {
		const struct rs_extent *extent = &plan->at[*index];
		size_t size = rs_min(rs_range_size(extent->range) - *offset, BATCH_BYTES);

		if (extent->content != RS_PRESENT || size == 0) {
			++*index;
			*offset = 0;
			continue;
		}
		batch->local[batch->count] =
			(struct iovec){ (void *)(extent->bytes + *offset), size };
		batch->remote[batch->count++] =
			(struct iovec){ (void *)(uintptr_t)(extent->range.start + *offset), size };
		batch->bytes += size;
		*offset += size;
	}
}

int rs_copy_run(struct rs_copy *copy, const struct rs_space *space, const struct rs_stop *stop,
		struct rs_error *err)
{
	struct batch batch;
	size_t index = 0;
	size_t offset = 0;

	for (;;) {
		fill_batch(&copy->plan, &index, &offset, &batch);
		if (batch.count == 0)
			return RS_OK;
		if (rs_stop_check_time(stop, err) < 0 || rs_stop_check_intact(stop, err) < 0)
			return err->code;
		if (!run_batch(copy, space, &batch))
			return rs_fail_memory(err);
	}
}

int rs_copy_commit(struct rs_copy *copy, struct rs_image *image, struct rs_error *err)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges kept = { 0 };

	rs_ranges_normalise(&copy->unreadable);
	for (size_t i = 0; i < copy->plan.count; i++) {
		struct rs_extent whole = copy->plan.at[i];

		kept.count = 0;
		if (!rs_ranges_add_outside(&kept, whole.range, &copy->unreadable))
			return rs_fail_memory(err);
		for (size_t k = 0; k < kept.count; k++) {
			struct rs_extent part = { kept.at[k], whole.content, whole.bytes };

			if (part.bytes)
				part.bytes += part.range.start - whole.range.start;
			if (!rs_memory_add(&image->memory, part))
				return rs_fail_memory(err);
		}
	}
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
