/* One bounded pause of a process, run on a thread of its own.
 *
 * Before anything is seized, a timer is armed that kills our whole process shortly after the
 * pause's limit. It works even if we hang or are stopped, and the kernel then releases the target
 * (.assume.death-releases). */
#pragma once

#include "libthread/stop.h"

/* Runs on the tracing thread, with every thread of the stop stopped. */
typedef int rs_pause_work(void *context, struct rs_error *err);

/* Stops the threads, does `work`, and releases them. */
int rs_pause(struct rs_stop *stop, rs_pause_work *work, void *context, struct rs_error *err);
