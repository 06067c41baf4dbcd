/* An image, with the tools that read it. Each is made when it is first needed. */
#pragma once

#include "libimage/elf/modules.h"
#include "libimage/image.h"
#include "libscan/unwind.h"

struct rs_subject {
	struct rs_image *image; /* not owned */
	struct rs_modules *modules;
	struct rs_unwinder *unwinder;
	struct rs_managed_code *managed; /* set by the owner, or NULL */
	size_t jobs; /* the most threads that may read the image at once; 0 means 1 */
	struct rs_ranges no_fiber_exits; /* normal: code that is known to be none */
};

/* Sets `subject->modules`. */
int rs_subject_open_modules(struct rs_subject *subject, struct rs_error *err);

/* Sets that and `subject->unwinder`. */
int rs_subject_open_unwinder(struct rs_subject *subject, struct rs_error *err);

/* rs_unwind(), which also opens the modules. */
int rs_subject_unwind(struct rs_subject *subject, const struct rs_thread *thread,
		      struct rs_frames *frames, struct rs_error *err);

void rs_subject_close(struct rs_subject *subject);
