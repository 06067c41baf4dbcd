/* A file being read from start to end, through zstd if it begins as that does. */
#pragma once

#include <stdbool.h>
#include <zstd.h>

#include "base/error.h"
#include "base/util.h"

struct rs_intake {
	int fd;
	uint64_t position; /* after decompression */
	bool ended;        /* a read came short */
	struct rs_error *err;

	ZSTD_DCtx *zstd;
	bool within_frame; /* so that an end here is a cut */
	ZSTD_inBuffer pending;
	uint8_t buffer[128 * RS_KIB];
};

/* Free the input after a failure too. */
int rs_intake_open(struct rs_intake *input, int fd, struct rs_error *err);
/* Reads at `position`, which must not lie behind us. Gives the length, which is short only where
 * the file ends, or a negative status. */
ssize_t rs_intake_read(struct rs_intake *input, uint64_t position, void *into, size_t size);
/* Reads on to zstd's checksum, which is all that guards the pages of a foreign core. */
int rs_intake_finish(struct rs_intake *input);
void rs_intake_free(struct rs_intake *input);
