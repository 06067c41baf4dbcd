/* Mark and sweep, with roots from librootscan. */
#pragma once

#include "heap.h"

struct collector {
	struct rootscan_client *client;
	pid_t mutator; /* may be this process */
	struct heap *heap;
	/* Deliberate faults, which the mutators must notice. */
	bool ignore_threads;
	bool ignore_fibers;

	bool garbage[HEAP_CELLS];
	uint64_t freed;
	uint64_t pause_us; /* of the last collection */
};

/* Gives 1 after a collection, 0 if it had to be given up and freed nothing, or a rootscan_status.
 */
int collect(struct collector *collector);
