#include "librecord/sink.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/write_all.h"
#include "libimage/memory.h"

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
	sink->zstd = ZSTD_createCCtx();
	if (!sink->zstd)
		return rs_fail_memory(err);
	ZSTD_CCtx_setParameter(sink->zstd, ZSTD_c_nbWorkers, (int)zstd_jobs);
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

static int compress(struct rs_sink *sink, const void *bytes, size_t size, ZSTD_EndDirective end)
{
	static uint8_t buffer[256 * RS_KIB];
	ZSTD_inBuffer in = { bytes, size, 0 };

	for (size_t left = 1; in.pos < in.size || (end == ZSTD_e_end && left != 0);) {
		ZSTD_outBuffer out = { buffer, sizeof buffer, 0 };

		left = ZSTD_compressStream2(sink->zstd, &out, &in, end);
		if (ZSTD_isError(left))
			return rs_fail(sink->err, RS_ESYSTEM, "cannot compress the recording: %s",
				       ZSTD_getErrorName(left));
		if (write_all(sink, buffer, out.pos) < 0)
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
	if (sink->zstd)
		return compress(sink, bytes, size, ZSTD_e_continue);
	return sink->sparse ? write_sparsely(sink, bytes, size) : write_all(sink, bytes, size);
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
	return sink->zstd ? compress(sink, NULL, 0, ZSTD_e_end) : RS_OK;
}

void rs_sink_free(struct rs_sink *sink)
{
	ZSTD_freeCCtx(sink->zstd);
	sink->zstd = NULL;
}
