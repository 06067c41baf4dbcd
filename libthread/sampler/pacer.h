/* Keeping the budget: which probes are to be open, and when the snapshot is due. It knows nothing
 * of the kernel. Times are in nanoseconds since the window began. */
#pragma once

#include "libthread/sampler/probe.h"

enum rs_pace {
	RS_PACE_TRIAL,    /* of what frees alone cost */
	RS_PACE_SAMPLING, /* everything is watched */
	RS_PACE_GUARDING, /* frees are, so that samples hold; of allocations, only rare ones */
	RS_PACE_RESTING,  /* not even frees can be afforded until the end */
	RS_PACE_ENDING    /* blocks that merely happen to be in use are given time to go */
};

struct rs_pacer {
	double budget;
	double window;
	double closing; /* how long a probe takes to close, during which no other can */
	bool ready;     /* the snapshot could be taken now */
	bool due;
	bool interrupted; /* an entry has been closed */

	enum rs_pace pace;
	double since; /* when that pace began */
	double guarded_since;
	double now;
	double end;
	double spent;
	double slack; /* what may be spent at once, without starving the rest of the window */
};

struct rs_pacer rs_pacer_new(double budget, double window, double closing);

/* How long before the window's end the snapshot should be ready. */
double rs_pacer_lead(const struct rs_pacer *pacer);

/* Leaves no more of the window than that. */
void rs_pacer_hurry(struct rs_pacer *pacer);

/* `lapse` is the window so far, and `busiest` the most that one thread has paid in it. Updates the
 * probes' loads. */
void rs_pacer_tick(struct rs_pacer *pacer, struct rs_probes *probes, const struct rs_lapse *lapse,
		   double busiest);

/* What the process pays while the open probes, and `another` unless that is NULL, are closed. */
double rs_pacer_cost_of_closing(const struct rs_pacer *pacer, const struct rs_probes *probes,
				const struct rs_probe *another);

/* The probe to open or close next, or NULL. */
struct rs_probe *rs_pacer_choose(const struct rs_pacer *pacer, struct rs_probes *probes);

/* The open probe that costs most, or NULL. */
struct rs_probe *rs_hottest_probe(struct rs_probes *probes);
