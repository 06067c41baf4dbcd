/* The tracer's thread that keeps its analyser within the bound on memory (base/leash.h). It is a
 * thread, since the tracer may be waiting for that analyser. */
#pragma once

#include <pthread.h>

#include "base/leash.h"
#include "libimage/image.h"
#include "libthread/bound.h"

/* A zeroed one guards nothing. */
struct rs_warden {
	struct rs_permit *permit;
	int bell; /* the analyser's end */

	/* The rest is private. */
	struct rs_bound bound;
	size_t jobs;
	bool streaming_helps; /* the image is held whole, and takes much of the room */
	int ear;
	int statm[2]; /* the analyser's and the tracer's */
	bool started;
	pthread_t thread;
	struct rs_room room;
	uint64_t room_found_us;
	struct rs_error refusal; /* unless its code is 0 */
};

/* Before the analyser of `image` is forked, which will work on at most `jobs` threads. */
int rs_warden_prepare(struct rs_warden *warden, const struct rs_bound *bound,
		      const struct rs_image *image, size_t jobs, struct rs_error *err);
/* The analyser's first call: once it is confined, /proc may hide it from us. */
void rs_warden_await(struct rs_warden *warden);
/* Frees the tracer's image, which would otherwise count twice. */
int rs_warden_start(struct rs_warden *warden, pid_t analyser, struct rs_image *image,
		    struct rs_error *err);
/* Once the analyser has ended. Its `refusal` then says whether that was for memory. */
void rs_warden_end(struct rs_warden *warden);
