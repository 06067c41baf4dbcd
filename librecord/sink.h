/* A file being written from start to end: with holes for zeroes, or in small frames of zstd. */
#pragma once

#include "base/error.h"
#include "librecord/frames.h"

struct rs_sink {
	int fd;
	uint64_t position; /* before compression */
	uint64_t written;  /* to the file, without holes */
	int sparse;
	struct rs_batch *batch; /* of frames that wait for compression; or NULL */
	uint64_t phase;         /* frames end where this and the position add up to whole ones */
	struct rs_zstd_frames *index; /* if set, gets each frame */
	struct rs_error *err;
};

/* Free the sink after a failure too. */
int rs_sink_open(struct rs_sink *sink, int fd, size_t zstd_jobs, struct rs_error *err);
int rs_sink_write(struct rs_sink *sink, const void *bytes, size_t size);
/* The same, with frames cut at round addresses, so that a reader of pages needs few of them. */
int rs_sink_write_memory(struct rs_sink *sink, uint64_t address, const void *bytes, size_t size);
/* Fills with zeroes up to `position`. The file must not end there. */
int rs_sink_skip_to(struct rs_sink *sink, uint64_t position);
int rs_sink_finish(struct rs_sink *sink);
void rs_sink_free(struct rs_sink *sink);
