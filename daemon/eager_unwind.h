/* Eager unwinding: a diagnostic that walks a stopped thread's own stack, not a copy of it. */
#pragma once

#include "base/error.h"
#include "libimage/image.h"

struct rs_eager_frames {
	RS_ARRAY_OF(struct rs_frames); /* one for each thread */
};

/* A plan's `while_stopped`, which replaces the struct rs_eager_frames in `context`. It parses the
 * target's files with the caller's rights, so only a private daemon may. */
int rs_unwind_eagerly(void *context, const struct rs_image *image, struct rs_error *err);
void rs_eager_frames_free(struct rs_eager_frames *eager);
