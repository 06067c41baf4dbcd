/* Small frames of zstd, any of which can be read without those before it. */
#pragma once

#include "base/range.h"
#include "base/util.h"

#define RS_FRAME_BYTES (64 * RS_KIB) /* as we write them */
#define RS_LARGEST_FRAME (256 * RS_KIB)

struct rs_zstd_frame {
	struct rs_range range; /* of offsets after decompression */
	uint64_t offset;       /* in the file */
	uint64_t size;         /* there */
};

struct rs_zstd_frames {
	RS_ARRAY_OF(struct rs_zstd_frame); /* in order */
};
