/* Eager unwinding: a diagnostic that walks a stopped thread's own stack, not a copy of it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "libscan/unwind.h"

/* Replaces `frames`. Call it on the thread that traces `tid`, while `tid` is stopped. It parses the
 * target's files with the caller's rights, so only a private daemon may. */
int rs_unwind_eagerly(pid_t tid, const struct rs_mappings *mappings, struct rs_frames *frames,
		      struct rs_error *err);
