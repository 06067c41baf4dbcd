/* From hits to the sampled blocks that still exist. It knows nothing of the kernel. */
#pragma once

#include "base/map.h"
#include "libthread/sampler/probe.h"

enum {
	RS_MATCHER_THREADS = 4096, /* those that share a place spoil some of each other's samples */
	RS_MATCHER_STRATA = 1024
};

struct rs_sample;

/* A thread's last allocating call, until it returns. */
struct rs_pending {
	struct rs_hit call;
	struct rs_probe *site;    /* NULL if there is no such call */
	bool followed;            /* its return will be seen */
	bool complete;            /* and it came with its stack */
	struct rs_sample *sample; /* if that is also to be kept */
	double cost_ns;           /* of all of the thread's hits */
};

/* Calls that look alike. Where memory is short, the largest strata are thinned first. */
struct rs_stratum {
	uint64_t bytes; /* of live samples */
	unsigned halvings;
};

/* Set the first six, and zero the rest. */
struct rs_matcher {
	struct rs_probes *probes; /* gains one for each place that a call returns to */
	uint64_t least_size;
	uint64_t most_size;
	uint64_t room;
	uint64_t random;  /* not 0 */
	uint64_t from_ns; /* calls are sampled from then on; RS_NEVER while frees may go unseen */

	struct rs_map sites;
	struct rs_sample *live;
	uint64_t bytes;
	struct rs_pending threads[RS_MATCHER_THREADS];
	struct rs_stratum strata[RS_MATCHER_STRATA];
	uint64_t allocations;
	uint64_t dropped;
	uint64_t unknown_calls; /* from more places than we keep track of */
	double surcharge;       /* the share by which the process pays more for a hit than we did */
	double cost_ns;
	double busiest_ns; /* the most of that in one thread */
};

void rs_matcher_take(struct rs_matcher *matcher, const struct rs_hit *hit,
		     const struct rs_hit_stack *stack, size_t pages);

/* Drops every sample, because a free may have gone unseen before `from_ns`. */
void rs_matcher_restart(struct rs_matcher *matcher, uint64_t from_ns);

/* Gives the image its births. `whole` is the lapse that they stand for, or NULL if no entry was
 * ever unwatched. */
int rs_matcher_conclude(struct rs_matcher *matcher, const struct rs_lapse *whole,
			struct rs_image *image, struct rs_error *err);

void rs_matcher_free(struct rs_matcher *matcher);
