/* What a thread's frames tell of its end: whether that has begun, and what is dead once it has. */
#pragma once

#include "libscan/subject.h"

/* Whether a thread has called exit_group, and so has killed the others wherever they were. */
bool rs_is_exiting(const struct rs_image *image);

/* Of a thread that is in the system call from which it does not return. Or of a fork's child at
 * its birth, so that the same blocks are lost at both ends: there, fork takes the place of exit. */
struct rs_exit {
	/* The red zone, and exit's own frames but for where they saved their caller's registers. */
	struct rs_range dead[RS_CALLEE_SAVED + 3];
	size_t dead_count;
	struct rs_register live[RS_CALLEE_SAVED]; /* those that still hold a caller's value */
	size_t live_count;
};

/* False for any other thread. Frames that cannot be walked or recognised count as live. */
bool rs_exit_find(struct rs_subject *subject, const struct rs_thread *thread, struct rs_exit *exit);

/* True only if the function that the thread was created to run has surely not returned. */
bool rs_is_in_start_routine(struct rs_subject *subject, const struct rs_thread *thread);
