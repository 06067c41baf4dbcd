#include "librecord/volume.h"

#include <errno.h>
#include <string.h>
#include <zstd.h>

/* What one thread needs. It keeps its last frame, since the next read is often beside this one. */
struct rs_unpacker {
	struct rs_unpacker *next;
	ZSTD_DCtx *zstd;
	struct rs_range held;
	uint8_t bytes[RS_LARGEST_FRAME];
	uint8_t packed[2 * RS_LARGEST_FRAME];
};

/* In pieces, since nothing can hold a thread to the bound on memory within a call. */
static bool read_fully(int fd, uint64_t offset, uint8_t *into, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got =
			pread(fd, into + done, rs_min(size - done, RS_MIB), (off_t)(offset + done));

		if (got > 0)
			done += (size_t)got;
		else if (got == 0 || errno != EINTR)
			return false;
	}
	return true;
}

static struct rs_unpacker *take_unpacker(struct rs_volume *volume)
{
	pthread_mutex_lock(&volume->lock);
	struct rs_unpacker *unpacker = volume->idle;

	if (unpacker)
		volume->idle = unpacker->next;
	pthread_mutex_unlock(&volume->lock);
	if (!unpacker && (unpacker = calloc(1, sizeof *unpacker)))
		unpacker->zstd = ZSTD_createDCtx();
	return unpacker;
}

static void return_unpacker(struct rs_volume *volume, struct rs_unpacker *unpacker)
{
	pthread_mutex_lock(&volume->lock);
	unpacker->next = volume->idle;
	volume->idle = unpacker;
	pthread_mutex_unlock(&volume->lock);
}

/* As a stream, since a truncated file has only the beginning of its last frame. */
static void unpack(const struct rs_volume *volume, struct rs_unpacker *unpacker, uint64_t position)
{
	size_t index = rs_array_search(&volume->frames, position);

	unpacker->held = (struct rs_range){ 0 };
	if (index == volume->frames.count || !unpacker->zstd)
		return;
	const struct rs_zstd_frame *frame = &volume->frames.at[index];
	ZSTD_inBuffer in = { unpacker->packed, rs_min(frame->size, sizeof unpacker->packed), 0 };
	ZSTD_outBuffer out = { unpacker->bytes, rs_range_size(frame->range), 0 };

	ZSTD_DCtx_reset(unpacker->zstd, ZSTD_reset_session_only);
	if (read_fully(volume->fd, frame->offset, unpacker->packed, in.size) &&
	    !ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &out, &in)))
		unpacker->held =
			(struct rs_range){ frame->range.start, frame->range.start + out.pos };
}

bool rs_volume_read(struct rs_volume *volume, uint64_t position, uint8_t *into, size_t size)
{
	if (volume->frames.count == 0)
		return read_fully(volume->fd, position, into, size);
	struct rs_unpacker *unpacker = take_unpacker(volume);
	uint64_t at = position;

	if (!unpacker)
		return false;
	for (size_t part; at < position + size; at += part) {
		if (!rs_range_holds(unpacker->held, at))
			unpack(volume, unpacker, at);
		if (!rs_range_holds(unpacker->held, at))
			break;
		part = rs_min(unpacker->held.end, position + size) - at;
		memcpy(into + (at - position), unpacker->bytes + (at - unpacker->held.start), part);
	}
	return_unpacker(volume, unpacker);
	return at == position + size;
}

void rs_volume_close(struct rs_volume *volume)
{
	for (struct rs_unpacker *unpacker; (unpacker = volume->idle);) {
		volume->idle = unpacker->next;
		ZSTD_freeDCtx(unpacker->zstd);
		free(unpacker);
	}
	rs_array_free(&volume->frames);
	rs_close(&volume->fd);
}
