/* The ring through which the kernel tells of hits, and the tables that its programs consult. */
#pragma once

#include "libthread/sampler/probe.h"

struct rs_feed {
	int ring;
	int losses; /* one counter, of the hits that found the ring full */
	int depths; /* from the number of a stack's page to how many pages to copy from there */
	int slots;  /* from a thread to where its posix_memalign stores */
	size_t size;
	uint64_t least_size;
	uint64_t most_size;

	_Atomic uint64_t *consumed;
	_Atomic uint64_t *produced; /* a page, and then the ring twice over */
	_Atomic uint64_t *lost;
};

#define RS_NO_FEED ((struct rs_feed){ .ring = -1, .losses = -1, .depths = -1, .slots = -1 })

/* Set `size`, a power of two, and the sizes first. Close the feed after a failure too. */
int rs_feed_open(struct rs_feed *feed, struct rs_error *err);
void rs_feed_close(struct rs_feed *feed);

/* `stack` is NULL if `pages` is 0. */
typedef void rs_feed_taker(void *context, const struct rs_hit *hit,
			   const struct rs_hit_stack *stack, size_t pages);

/* Gives the hits up to `end`, which `produced` has been. False if one of them is still being
 * written. */
bool rs_feed_drain(struct rs_feed *feed, uint64_t end, rs_feed_taker *take, void *context);

/* Until it is told, the kernel copies RS_MOST_STACK_PAGES. */
void rs_feed_set_depth(const struct rs_feed *feed, uint64_t page_number, uint64_t pages);

/* For a failure of bpf() or perf_event_open(). */
int rs_feed_refused(int os_error, const char *what, struct rs_error *err);
