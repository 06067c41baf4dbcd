/* Lazy unwinding: the frames of a thread, from its copied stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "libimage/elf/modules.h"
#include "libimage/image.h"
#include "libscan/managed.h"

struct rs_frame {
	uint64_t pc; /* above frame 0, the return address */
	uint64_t sp;
	/* `pc` is where the frame was interrupted, not a return address: true of frame 0 and of the
	 * frame above a signal handler's trampoline. */
	bool interrupted;
	bool guessed; /* found by a frame pointer, which may pass over frames */
	/* Where this frame's value of each callee-saved register was saved by a younger frame, or 0
	 * if it is still in the register or cannot be found. */
	uint64_t saved_at[RS_CALLEE_SAVED];
};

struct rs_frames {
	RS_ARRAY_OF(struct rs_frame); /* innermost first */
	bool cut_short;               /* the walk failed before the outermost frame */
};

/* The address by which to name a frame: within the call, not after it. */
static inline uint64_t rs_frame_site(const struct rs_frame *frame)
{
	return frame->interrupted ? frame->pc : frame->pc - 1;
}

struct rs_unwinder;

int rs_unwinder_open(struct rs_image *image, struct rs_modules *modules,
		     struct rs_unwinder **unwinder, struct rs_error *err);
void rs_unwinder_close(struct rs_unwinder *unwinder);

/* Appends the bounds of each function that the module describes, in the order of its table. False
 * if memory ran out. */
bool rs_unwinder_list_functions(struct rs_unwinder *unwinder, const struct rs_module *module,
				struct rs_ranges *functions);

/* Replaces `frames`. Fails only for lack of memory: a failed walk keeps what it found. `managed`
 * may be NULL. */
int rs_unwind(struct rs_unwinder *unwinder, struct rs_managed_code *managed,
	      const struct rs_thread *thread, struct rs_frames *frames, struct rs_error *err);
/* The same for an earlier moment, as far as its copy of the stack goes. */
int rs_unwind_trace(struct rs_unwinder *unwinder, const struct rs_trace *trace,
		    struct rs_frames *frames, struct rs_error *err);
