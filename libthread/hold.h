/* A capture after which the process stays stopped, until it is released or its lease ends. The
 * capture runs on a thread of its own, so nothing that we wait for can lengthen the hold. */
#pragma once

#include <pthread.h>

#include "libthread/capture.h"
#include "libthread/summons.h"

/* What a caller would do first on waking. The tracing thread of a repeated hold may do it instead,
 * while the caller waits, which saves the time that a thread takes to wake. */
struct rs_errand {
	void (*run)(void *context); /* or NULL */
	void *context;
};

/* A zeroed one holds nothing. */
struct rs_hold {
	bool begun; /* and not yet ended, though its lease may have */

	/* The rest is private. */
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	pid_t tid;
	bool has_thread;
	bool finished; /* the thread has, with this hold */
	bool stays;    /* and waits for another with `repeat` */
	bool ready;    /* the image has been handed over, or the capture has failed */
	bool holding;
	bool release;
	struct rs_errand errand;
	struct rs_summons summons; /* only until the thread has woken: the lease depends on it */
	struct rs_residence residence;
	void (*chore)(void *context, size_t member); /* that waits for the caller's help; or NULL */
	void *chore_context;
	bool helped; /* the caller has done its part of it */
	bool called; /* there is a chore, or `ready` is set */
	struct rs_capture_plan plan;
	struct rs_image image;
	struct rs_space space;
	struct rs_space child; /* of a fork, which is then held instead of the process */
	bool forked;
	struct rs_capture_cost cost;
	struct rs_image *image_out;
	struct rs_space *space_out;
	struct rs_capture_cost *cost_out;
	struct rs_error err;
	int status;
};

/* As rs_capture(). The plan's `max_pause_us` is the lease, and its target must outlive the hold.
 * `when_held` finds the three results filled in, and must wait for nobody. */
int rs_hold_begin(struct rs_hold *hold, const struct rs_capture_plan *plan, struct rs_image *image,
		  struct rs_space *space, struct rs_capture_cost *cost, struct rs_errand when_held,
		  struct rs_error *err);

/* If true, the threads have been stopped all the time since the capture, or their child lives. */
bool rs_hold_lasts(struct rs_hold *hold);

/* Where the memory of the held instant is: in `process`, or in its child. */
const struct rs_space *rs_hold_space(const struct rs_hold *hold, const struct rs_space *process);

/* Lets the process run. RS_EEXPIRED if it did so before. `cost` is that of the whole hold. */
int rs_hold_end(struct rs_hold *hold, struct rs_capture_cost *cost, struct rs_error *err);

/* The same. `when_free` runs once after a success, with `cost` filled in and nothing traced. */
int rs_hold_end_with(struct rs_hold *hold, struct rs_capture_cost *cost, struct rs_errand when_free,
		     struct rs_error *err);

/* Between holds: ends the thread that one with `repeat` may have left. It traces nothing. */
void rs_hold_free(struct rs_hold *hold);
