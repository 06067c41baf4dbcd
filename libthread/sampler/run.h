/* The two threads that sample: one reads hits and keeps the accounts, while the other opens and
 * closes probes. Private to sampler.c and run.c. */
#pragma once

#include <pthread.h>

#include "libthread/sampler/fitter.h"
#include "libthread/sampler/matcher.h"
#include "libthread/sampler/pacer.h"
#include "libthread/sampler/prices.h"

enum rs_run_phase {
	RS_RUN_STARTING,
	RS_RUN_WATCHING,
	RS_RUN_STOPPED, /* the process is, and only the hits before that remain to be read */
	RS_RUN_OVER     /* probes are being closed; nothing else is touched any more */
};

struct rs_sampler_run {
	/* These last only until the run is over. */
	const struct rs_sampling *sampling;
	const struct rs_capture_plan *plan;
	struct rs_space origin; /* in which the points were found: only its `memory` */
	pid_t anchor;           /* the thread that probes are tied to */

	pthread_t steering;
	struct rs_fitter fitter;
	struct rs_prices prices;

	pthread_mutex_t lock; /* of all that follows */
	enum rs_run_phase phase;
	bool cancelled;
	struct rs_error failure; /* if it has a code */
	struct rs_feed feed;
	uint64_t stopped_at; /* in the feed */
	uint64_t began_ns;
	struct rs_lapse lapse;
	double closing_ns; /* what the probes are likely to cost after the stop */
	struct rs_pacer pacer;
	struct rs_probes probes;
	struct rs_matcher matcher;
};

/* The body of `steering`. It has descriptors of its own, and ends when all probes are closed. */
void *rs_run_steer(void *context);
