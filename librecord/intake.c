#include "librecord/intake.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

enum {
	LONGEST_FRAME_HEADER = 18
};

static ssize_t read_file(struct rs_intake *input, void *into, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = read(input->fd, (uint8_t *)into + done, size - done);

		if (got == 0)
			break;
		if (got > 0)
			done += (size_t)got;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, -1);
		else if (errno != EINTR)
			return rs_fail_os(input->err, errno, "cannot read the file");
	}
	return (ssize_t)done;
}

int rs_intake_open(struct rs_intake *input, int fd, struct rs_error *err)
{
	uint32_t magic = 0;

	input->fd = fd;
	input->err = err;
	fstat(fd, &input->opened);
	input->seekable = lseek(fd, 0, SEEK_SET) == 0; /* a pipe is read from where it is */
	ssize_t got = read_file(input, input->buffer, sizeof magic);

	if (got < 0)
		return (int)got;
	memcpy(&magic, input->buffer, (size_t)got);
	input->pending = (ZSTD_inBuffer){ input->buffer, (size_t)got, 0 };
	if (magic != ZSTD_MAGICNUMBER &&
	    (magic & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START)
		return RS_OK;
	input->zstd = ZSTD_createDCtx();
	return input->zstd ? RS_OK : rs_fail_memory(err);
}

/* Gives how many bytes are new. */
static ssize_t refill(struct rs_intake *input)
{
	size_t kept = input->pending.size - input->pending.pos;

	memmove(input->buffer, input->buffer + input->pending.pos, kept);
	ssize_t got = read_file(input, input->buffer + kept, sizeof input->buffer - kept);

	input->pending = (ZSTD_inBuffer){ input->buffer, kept + (got > 0 ? (size_t)got : 0), 0 };
	return got;
}

/* The checksums need a pass over all frames anyway, so no table of them has to be believed. */
static int begin_frame(struct rs_intake *input, uint64_t position)
{
	ZSTD_inBuffer *in = &input->pending;

	input->listing = false;
	if (!input->seekable || input->frames.count >= input->most_frames)
		return RS_OK;
	if (in->size - in->pos < LONGEST_FRAME_HEADER && refill(input) < 0)
		return input->err->code;
	uint64_t size = ZSTD_getFrameContentSize(input->buffer + in->pos, in->size - in->pos);
	struct rs_zstd_frame frame = { { position, position + size }, input->consumed, 0 };

	if (size == 0 || size > RS_LARGEST_FRAME) /* as is an unknown size */
		return RS_OK;
	input->listing = rs_array_push(&input->frames, frame);
	return input->listing ? RS_OK : rs_fail_memory(input->err);
}

static ssize_t decompress(struct rs_intake *input, void *into, size_t size)
{
	ZSTD_outBuffer out = { into, size, 0 };

	for (;;) {
		if (!input->within_frame && begin_frame(input, input->position + out.pos) < 0)
			return input->err->code;
		size_t before = input->pending.pos;
		size_t status = ZSTD_decompressStream(input->zstd, &out, &input->pending);

		if (ZSTD_isError(status))
			return rs_fail(
				input->err, RS_ECORRUPT,
				"the file cannot be decompressed (%s); get another copy of it",
				ZSTD_getErrorName(status));
		if (input->pending.pos > before)
			input->within_frame = status != 0;
		input->consumed += input->pending.pos - before;
		if (input->listing)
			input->frames.at[input->frames.count - 1].size +=
				input->pending.pos - before;
		if (out.pos == size)
			return (ssize_t)size;
		if (input->pending.pos < input->pending.size)
			continue;
		ssize_t got = refill(input);

		if (got <= 0)
			return got < 0 ? got : (ssize_t)out.pos;
	}
}

static ssize_t read_plain(struct rs_intake *input, void *into, size_t size)
{
	size_t kept = rs_min(size, input->pending.size - input->pending.pos);

	memcpy(into, input->buffer + input->pending.pos, kept);
	input->pending.pos += kept;
	ssize_t got = read_file(input, (uint8_t *)into + kept, size - kept);

	return got < 0 ? got : got + (ssize_t)kept;
}

static ssize_t read_next(struct rs_intake *input, void *into, size_t size)
{
	ssize_t got = input->ended  ? 0
		      : input->zstd ? decompress(input, into, size)
				    : read_plain(input, into, size);

	input->position += got > 0 ? (size_t)got : 0;
	input->ended |= got < (ssize_t)size;
	return got;
}

ssize_t rs_intake_read(struct rs_intake *input, uint64_t position, void *into, size_t size)
{
	static uint8_t skipped[128 * RS_KIB];

	if (position < input->position || position > INT64_MAX)
		return rs_fail(input->err, RS_ECORRUPT,
			       "the file is corrupt: its parts overlap; get another copy of it");
	if (position > input->position && input->position > 0 && !input->zstd &&
	    lseek(input->fd, (off_t)position, SEEK_SET) >= 0)
		input->position = position;
	while (input->position < position && !input->ended)
		if (read_next(input, skipped, rs_min(sizeof skipped, position - input->position)) <
		    0)
			return input->err->code;
	return size > 0 ? read_next(input, into, size) : 0;
}

bool rs_intake_can_return(const struct rs_intake *input, struct rs_range positions)
{
	const struct rs_zstd_frames *frames = &input->frames;

	if (!input->zstd)
		return input->seekable;
	for (size_t i = rs_array_search(frames, positions.start);
	     i < frames->count && frames->at[i].range.start <= positions.start; i++) {
		positions.start = frames->at[i].range.end;
		if (positions.start >= positions.end)
			return true;
	}
	return false;
}

int rs_intake_finish(struct rs_intake *input)
{
	/* Only gdb's section headers follow the last segment. */
	const uint64_t longest_tail = 64 * RS_MIB;
	const struct stat *then = &input->opened;
	struct stat now;

	if (S_ISREG(then->st_mode) && fstat(input->fd, &now) == 0 &&
	    (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
	     now.st_mtim.tv_nsec != then->st_mtim.tv_nsec))
		return rs_fail(
			input->err, RS_ECORRUPT,
			"the file was changed while it was being read; let its writer finish, "
			"or work on a copy");
	return input->zstd ? (int)rs_intake_read(input, input->position + longest_tail, NULL, 0)
			   : RS_OK;
}

void rs_intake_free(struct rs_intake *input)
{
	ZSTD_freeDCtx(input->zstd);
	input->zstd = NULL;
	rs_array_free(&input->frames);
}
