/* Following processes while they run, until each is about to end.
 *
 * A thread of the watch's own is their tracer (.assume.death-releases), and passes on their signals
 * whatever the caller does meanwhile. They wait for their captures in turn, so that there is one
 * image at a time. The caller blocks SIGCHLD in all its threads. */
#pragma once

#include <pthread.h>

#include "libthread/family.h"

typedef int rs_exit_work(void *context, struct rs_error *err);

/* A zeroed one watches nothing. */
struct rs_exit_watch {
	/* Set by the caller, as the first members of the family are. */
	int client; /* a socket: the watch is given up when its peer hangs up */
	struct rs_family family;

	bool begun;
	struct rs_exit_turn *turn; /* the last that was taken; or NULL */

	/* The rest is private. */
	pthread_t thread;
	pid_t tracing_thread;
	pthread_mutex_t lock; /* the thread has it but while it waits */
	pthread_cond_t served;
	int (*errand)(
		struct rs_exit_watch *watch); /* for the thread: RS_EAGAIN while it must wait */
	int outcome;
	void *argument;
	struct rs_error *err;
	struct rs_error failure; /* unless its code is 0: why it follows nothing any more */
	bool ending;
};

/* Seizes every thread of the first process, and stops none. End the watch after a failure too. */
int rs_exit_watch_begin(struct rs_exit_watch *watch, const struct rs_target *first,
			struct rs_error *err);

/* Waits, however long, for the next turn. Leaves `turn` NULL if there will be no more. */
int rs_exit_watch_next(struct rs_exit_watch *watch, struct rs_error *err);

/* Runs `work` on the tracing thread, where rs_stop_threads() finds the process of the turn, and
 * then lets that go on. `work` fills `image`. */
int rs_exit_watch_capture(struct rs_exit_watch *watch, rs_exit_work *work, void *context,
			  struct rs_image *image, struct rs_error *err);

/* As fork(), at a moment when the tracing thread holds no lock. */
pid_t rs_exit_watch_fork(struct rs_exit_watch *watch);

/* Lets go of every process. */
void rs_exit_watch_end(struct rs_exit_watch *watch);
