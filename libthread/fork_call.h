/* Making a stopped thread run one system call: the only code that has a target execute anything.
 *
 * We may be killed on any line. So the thread first gets a way back that needs no tracer: a signal
 * frame with its whole state, which the call returns into. While we live, it never gets that far;
 * we put its registers back, and its stack. All of this runs on the tracing thread. */
#pragma once

#include "arch/arch.h"
#include "libthread/fork_filters.h"
#include "libthread/space.h"
#include "libthread/stop.h"

struct rs_fork_call {
	/* Set by the caller. */
	struct rs_stop *stop;
	const struct rs_space *space;
	const struct rs_ranges *unforked; /* for a clone: what the child will lack; else NULL */
	pid_t to_reap;                    /* else: the child, by the process's id for it */
	struct rs_stubs stubs;
	struct rs_fork_filters filters;

	struct rs_tracee *thread;
	struct rs_thread_state state;
	struct rs_sigframes frames;
	uint64_t stack[RS_SIGFRAMES_MOST / 8]; /* what the frames replace */
	unsigned refusals;                     /* of trials, by filters */
	int64_t result;
	pid_t child; /* in our PID namespace; or 0 */
};

/* An rs_fork_trial for a call, whose `stop` and `space` need not be set yet. */
int rs_fork_call_trial(void *context, const struct rs_space *space,
		       const struct rs_context *registers, const struct rs_filters *filters,
		       struct rs_error *err);

/* Finds a thread that is safe to use, or objects. It may let the kernel deliver a signal that was
 * caught in flight, so read registers and memory afterwards. */
int rs_fork_choose_thread(struct rs_fork_call *call, struct rs_error *err);

/* Clones or reaps. Sets `result` and perhaps `child`. Unless it was killed, the thread is stopped
 * as before. */
int rs_fork_call(struct rs_fork_call *call, struct rs_error *err);

/* Makes the child die with the calling thread, wipes the frames from its stack, and has it let go
 * of the process's descriptors. It then stays stopped. Until this, it would simply exit. */
int rs_fork_adopt_child(struct rs_fork_call *call, struct rs_error *err);

/* After that, also once the process runs. */
int rs_fork_unmap_in_child(struct rs_fork_call *call, const struct rs_mapping *mapping,
			   struct rs_error *err);
