/* System calls that a stop makes fail with EINTR, where the kernel restarts all others. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "arch/arch.h"

enum rs_wait {
	RS_WAIT_NONE,    /* the thread was not woken from such a wait */
	RS_WAIT_UNTIMED, /* restarting it hides the stop */
	RS_WAIT_TIMED,   /* it may be restarted, but its timeout starts again in full */
	RS_WAIT_OTHER,   /* it may have had an effect, and is never restarted */
};

/* Judges a stopped thread by its registers. */
enum rs_wait rs_wait_interrupted(const struct rs_context *registers);

/* Has a stopped thread restart its wait, if that is of a kind that may be; and says so. */
bool rs_wait_restart(pid_t tid, enum rs_wait wait, bool timed_too);

/* Gives EINTR to a wait that the kernel would resume by restart_syscall. False if it is none. */
bool rs_wait_end(pid_t tid, const struct rs_context *registers);
