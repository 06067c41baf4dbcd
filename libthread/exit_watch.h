/* Following a process while it runs, until it is about to end.
 *
 * As in stop.h, the calling thread becomes the tracer and must end afterwards, and no stop that
 * carries a signal is ever collected (.assume.death-releases). Threads and execs are followed;
 * forks are not. The caller blocks SIGCHLD in all its threads. */
#pragma once

#include <stdbool.h>

#include "libimage/image.h"
#include "libthread/proc.h"
#include "libthread/target.h"

/* A thread as it was when we let it go on. */
struct rs_resumed {
	pid_t tid;               /* or 0 */
	bool killed;             /* and so `thread` is named, and is as it was at its death */
	struct rs_thread thread; /* its context points to `vectors` */
	uint8_t vectors[4096];
};

struct rs_exit_watch {
	/* Set by the caller. */
	struct rs_target *target; /* its name follows the execs */
	int client;               /* a socket: the watch is given up when its peer hangs up */
	bool restart_timed_waits;

	struct rs_tids departed; /* past their exit stop, but still counted by the kernel */
	bool replacing;          /* an exec is killing the other threads */
	bool lost;               /* a thread was killed, and we let it go not knowing why */
	struct rs_resumed last;
};

/* Seizes every thread, and stops none. */
int rs_exit_watch_begin(struct rs_exit_watch *watch, struct rs_error *err);

/* Returns when the process is ending. Each thread is then at its exit stop or on its way there,
 * where rs_stop_threads() finds it, and the memory is still whole. */
int rs_exit_watch_follow(struct rs_exit_watch *watch, struct rs_error *err);

/* Gives the image of the ending process a thread that slipped past its exit stop, if one did. */
int rs_exit_watch_complete(const struct rs_exit_watch *watch, struct rs_image *image,
			   struct rs_error *err);

void rs_exit_watch_free(struct rs_exit_watch *watch);
