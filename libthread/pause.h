/* One bounded pause of a process, run on a thread of its own.
 *
 * Before anything is seized, a timer is armed that kills our whole process shortly after the
 * pause's limit. It works even if we hang or are stopped, and the kernel then releases the target
 * (.assume.death-releases). */
#pragma once

#include "libthread/stop.h"

/* How often rs_stop_reap_killed() is due while a pause lasts. */
#define RS_REAP_EVERY_US (20 * RS_MILLISECOND)

/* Runs on the tracing thread, with every thread of the stop stopped. */
typedef int rs_pause_work(void *context, struct rs_error *err);

/* Stops the threads, does `work`, and releases them. */
int rs_pause(struct rs_stop *stop, rs_pause_work *work, void *context, struct rs_error *err);

/* rs_pause() on a tracing thread that there is already, with all signals blocked. */
int rs_pause_here(struct rs_stop *stop, rs_pause_work *work, void *context, struct rs_error *err);

/* A join returns before the kernel has detached the tracees that the thread left. This does not. */
void rs_pause_await_detach(pid_t tracing_thread);
