/* Marking what can be reached. Its cost is cache misses, so it follows pointers tile by tile, in
 * batches, and prefetches both their cells and the blocks that it will scan. */
#pragma once

#include "arch/arch.h"
#include "base/progress.h"
#include "libheap/graph/spans.h"
#include "libheap/graph/spread.h"

/* Set `heap`, `progress` and `reasons`, and leave the rest zero. */
struct rs_marker {
	const struct rs_heap *heap;
	struct rs_progress *progress;
	/* Whether a pointer into a block's middle marks it. If not, it only sets the block's
	 * reason. */
	bool interior;
	uint8_t *reasons; /* by rank; not owned */
	/* If set, only the roots are scanned, and this goes on from their blocks. */
	const struct rs_spread *spread;
	uint64_t marked;

	struct rs_span_stack stack;
	struct rs_sieve sieve;
	bool shared; /* other threads mark too */
	bool failed; /* for lack of memory */
};

void rs_marker_free(struct rs_marker *marker);

/* Each of these only queues work. */
void rs_marker_add_word(struct rs_marker *marker, uint64_t word);
void rs_marker_add_range(struct rs_marker *marker, struct rs_range range);

/* The marks do not depend on `jobs`, nor do the reasons of the blocks that stay unmarked. */
int rs_marker_run(struct rs_marker *marker, size_t jobs, struct rs_error *err);
