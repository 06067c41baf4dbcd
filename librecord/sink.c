#include "librecord/sink.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/team.h"
#include "base/write_all.h"
#include "libimage/memory.h"

enum {
	FRAMES_A_JOB = 16,
	MOST_JOBS = 16
};

struct slot {
	size_t size;
	size_t packed_size; /* or zstd's error */
	uint8_t bytes[RS_FRAME_BYTES];
	uint8_t packed[ZSTD_COMPRESSBOUND(RS_FRAME_BYTES)];
};

struct rs_batch {
	size_t jobs;
	ZSTD_CCtx *contexts[MOST_JOBS];
	uint64_t position; /* of the first slot */
	size_t count;      /* of the slots that are closed */
	atomic_size_t next;
	struct slot slots[];
};

int rs_sink_open(struct rs_sink *sink, int fd, size_t zstd_jobs, struct rs_error *err)
{
	struct stat status;

	*sink = (struct rs_sink){ .fd = fd, .err = err };
	if (fstat(fd, &status) < 0)
		return rs_fail_os(err, errno, "cannot write the recording");
	/* A seek leaves a hole only past the end of the file, and not at all when appending. */
	sink->sparse = S_ISREG(status.st_mode) && !(fcntl(fd, F_GETFL) & O_APPEND) &&
		       lseek(fd, 0, SEEK_CUR) >= status.st_size;
	if (zstd_jobs == 0)
		return RS_OK;
	size_t jobs = rs_min(zstd_jobs, MOST_JOBS);

	sink->batch = calloc(1, sizeof *sink->batch + jobs * FRAMES_A_JOB * sizeof(struct slot));
	if (!sink->batch)
		return rs_fail_memory(err);
	sink->batch->jobs = jobs;
	for (size_t i = 0; i < jobs; i++)
		if (!(sink->batch->contexts[i] = ZSTD_createCCtx()))
			return rs_fail_memory(err);
	return RS_OK;
}

static int write_all(struct rs_sink *sink, const uint8_t *bytes, size_t size)
{
	int reason = rs_write_all(sink->fd, bytes, size);

	if (reason == ENOSPC || reason == EDQUOT || reason == EFBIG)
		return rs_fail(
			sink->err, RS_ELIMIT,
			"there is no room for the recording after %.1f MiB; free some, choose "
			"another disk, or compress it by a name that ends in .zst",
			(double)sink->written / RS_MIB);
	if (reason == EPIPE || reason == ECONNRESET)
		return rs_fail(sink->err, RS_ESYSTEM,
			       "the reader of the recording left before its end; see why that "
			       "program ended");
	if (reason != 0)
		return rs_fail_os(sink->err, reason, "cannot write the recording");
	sink->written += size;
	return RS_OK;
}

static void compress_slots(void *context, size_t member)
{
	struct rs_batch *batch = context;

	for (size_t i; (i = atomic_fetch_add(&batch->next, 1)) < batch->count;) {
		struct slot *slot = &batch->slots[i];

		slot->packed_size = ZSTD_compressCCtx(batch->contexts[member], slot->packed,
						      sizeof slot->packed, slot->bytes, slot->size,
						      ZSTD_CLEVEL_DEFAULT);
	}
}

static int write_batch(struct rs_sink *sink)
{
	struct rs_batch *batch = sink->batch;

	batch->next = 0;
	rs_team_run(rs_min(batch->jobs, batch->count), compress_slots, batch);
	for (struct slot *slot = batch->slots; slot < batch->slots + batch->count; slot++) {
		struct rs_zstd_frame frame = { { batch->position, batch->position + slot->size },
					       sink->written,
					       slot->packed_size };

		if (ZSTD_isError(slot->packed_size))
			return rs_fail(sink->err, RS_ESYSTEM, "cannot compress the recording: %s",
				       ZSTD_getErrorName(slot->packed_size));
		if (sink->index && !rs_array_push(sink->index, frame))
			return rs_fail_memory(sink->err);
		if (write_all(sink, slot->packed, slot->packed_size) < 0)
			return sink->err->code;
		batch->position = frame.range.end;
		slot->size = 0;
	}
	batch->count = 0;
	return RS_OK;
}

static int write_frames(struct rs_sink *sink, uint64_t position, const uint8_t *bytes, size_t size)
{
	struct rs_batch *batch = sink->batch;

	for (size_t done = 0, part; done < size; done += part) {
		struct slot *slot = &batch->slots[batch->count];
		size_t room = RS_FRAME_BYTES -
			      rs_max(slot->size, (position + done + sink->phase) % RS_FRAME_BYTES);

		part = rs_min(room, size - done);
		memcpy(slot->bytes + slot->size, bytes + done, part);
		slot->size += part;
		if (part == room && ++batch->count == batch->jobs * FRAMES_A_JOB &&
		    write_batch(sink) < 0)
			return sink->err->code;
	}
	return RS_OK;
}

static int write_sparsely(struct rs_sink *sink, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0, run; at < size; at += run) {
		bool zero;

		run = rs_alike_pages(bytes + at, size - at, &zero);
		if (zero && lseek(sink->fd, (off_t)run, SEEK_CUR) < 0)
			return rs_fail_os(sink->err, errno, "cannot write the recording");
		if (!zero && write_all(sink, bytes + at, run) < 0)
			return sink->err->code;
	}
	return RS_OK;
}

int rs_sink_write(struct rs_sink *sink, const void *bytes, size_t size)
{
	sink->position += size;
	if (sink->batch)
		return write_frames(sink, sink->position - size, bytes, size);
	return sink->sparse ? write_sparsely(sink, bytes, size) : write_all(sink, bytes, size);
}

int rs_sink_write_memory(struct rs_sink *sink, uint64_t address, const void *bytes, size_t size)
{
	sink->phase = address - sink->position;
	return rs_sink_write(sink, bytes, size);
}

int rs_sink_skip_to(struct rs_sink *sink, uint64_t position)
{
	static const uint8_t zeroes[64 * RS_KIB];
	int status = RS_OK;

	while (status == RS_OK && sink->position < position)
		status = rs_sink_write(sink, zeroes,
				       rs_min(sizeof zeroes, position - sink->position));
	return status;
}

int rs_sink_finish(struct rs_sink *sink)
{
	if (!sink->batch)
		return RS_OK;
	sink->batch->count += sink->batch->slots[sink->batch->count].size > 0;
	return write_batch(sink);
}

void rs_sink_free(struct rs_sink *sink)
{
	for (size_t i = 0; sink->batch && i < sink->batch->jobs; i++)
		ZSTD_freeCCtx(sink->batch->contexts[i]);
	free(sink->batch);
	sink->batch = NULL;
}
