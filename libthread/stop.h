/* Stopping and releasing the threads of a process.
 *
 * The kernel ties tracing to one thread of ours. Call rs_stop_threads() and rs_stop_release() on a
 * thread that ends afterwards, unless rs_stop_left_none(): that alone frees a tracee which never
 * stopped.
 *
 * .assume.death-releases: when that thread ends, for whatever reason, the kernel detaches every
 * tracee, drops its pending interrupt, restores a job-control stop, and delivers a signal whose
 * stop we have not collected. So we never collect one, and may be killed on any line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "libthread/proc.h"
#include "libthread/target.h"

enum rs_tracee_state {
	RS_TRACEE_STOPPING,
	RS_TRACEE_STOPPED,
	RS_TRACEE_STUCK,  /* it did not stop in time, but can run no code of its own either */
	RS_TRACEE_SPARED, /* not traced, and listed only as the witness */
	RS_TRACEE_GONE,
};

struct rs_tracee {
	pid_t tid;
	enum rs_tracee_state state;
	int status; /* of its stop, as waitid has it */
	int signal; /* caught in flight, and to be delivered at release */
	struct rs_context registers;
};

struct rs_tracees {
	RS_ARRAY_OF(struct rs_tracee);
};

struct rs_stop {
	/* Set by the caller. */
	const struct rs_target *target;
	struct rs_tids selected; /* sorted, not owned; if empty, all threads */
	struct rs_tids spared;   /* likewise: those that keep running */
	uint64_t max_pause_us;
	bool restart_timed_waits;
	bool watched; /* the threads are exit_watch.h's, which collects their stops and resumes them
		       */
	bool ends_timed_waits; /* with EINTR, where the kernel would use restart_syscall */

	struct rs_tracees tracees;
	struct rs_tids listed;
	uint64_t began_us; /* the first interrupt; 0 before it */
	uint64_t pause_us; /* known after release */
	uint64_t restarted_waits;
	uint64_t interrupted_waits;
	bool foreign; /* a thread has the registers of a 32-bit one */
};

/* Makes room for this many threads, so that stopping them need not allocate. */
int rs_stop_reserve(struct rs_stop *stop, size_t threads, struct rs_error *err);

/* Release after a failure too. RS_EAGAIN: the process changed under us, so try afresh. */
int rs_stop_threads(struct rs_stop *stop, struct rs_error *err);

bool rs_tracee_in_job_control(const struct rs_tracee *tracee);

/* RS_ELIMIT once the pause has reached its limit. */
int rs_stop_check_time(const struct rs_stop *stop, struct rs_error *err);

/* A thread through which to read the process: a stopped one, if there is any. */
const struct rs_tracee *rs_stop_witness(const struct rs_stop *stop);

/* Fails with RS_EAGAIN, for a thread that was killed after it had stopped. */
int rs_stop_changed(const struct rs_stop *stop, struct rs_error *err);

/* RS_EAGAIN if the threads have been killed since they stopped, as an exec also does. */
int rs_stop_check_intact(const struct rs_stop *stop, struct rs_error *err);

void rs_stop_release(struct rs_stop *stop);
void rs_stop_free(struct rs_stop *stop);

/* Whether the kernel knows of no tracee of ours, in any state. */
bool rs_stop_left_none(void);

/* An exec waits until the threads that it killed are reaped, and holds a lock meanwhile that
 * PTRACE_SEIZE wants. Another thread of ours calls this now and then to break that deadlock. */
void rs_stop_reap_killed(void);
