/* A file being read from start to end, through zstd if it begins as that does. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/error.h"
#include "librecord/frames.h"

struct rs_intake {
	int fd;
	uint64_t position; /* after decompression */
	bool ended;        /* a read came short */
	bool seekable;
	struct stat opened; /* as it was then */
	struct rs_error *err;

	ZSTD_DCtx *zstd;
	bool within_frame;            /* so that an end here is a cut */
	struct rs_zstd_frames frames; /* the small ones so far, if the file is seekable */
	size_t most_frames;           /* to list there */
	bool listing;                 /* the frame that we are in is the last of them */
	uint64_t consumed;            /* of the file, by zstd */
	ZSTD_inBuffer pending;
	uint8_t buffer[128 * RS_KIB];
};

/* Free the input after a failure too. */
int rs_intake_open(struct rs_intake *input, int fd, struct rs_error *err);
/* Reads at `position`, which must not lie behind us. Gives the length, which is short only where
 * the file ends, or a negative status. */
ssize_t rs_intake_read(struct rs_intake *input, uint64_t position, void *into, size_t size);
/* Whether these positions, which lie behind us, can be read again at little cost. */
bool rs_intake_can_return(const struct rs_intake *input, struct rs_range positions);
/* Reads on to zstd's checksum, which is all that guards the pages of a foreign core. Fails if
 * the file has changed since it was opened. */
int rs_intake_finish(struct rs_intake *input);
void rs_intake_free(struct rs_intake *input);
