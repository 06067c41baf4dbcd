/* The verdict on every block of a heap (docs/guides/leaks.md). */
#pragma once

#include "base/progress.h"
#include "libheap/graph/links.h"
#include "libheap/graph/sources.h"

/* The values are those of enum rootscan_state. */
enum rs_state {
	RS_STATE_REACHABLE,
	RS_STATE_POSSIBLE,
	RS_STATE_INDIRECT,
	RS_STATE_LEAKED,
	RS_STATE_SUPPRESSED,
	RS_STATE_GARBAGE,
	RS_STATES
};

/* A block that is not plainly reachable and has no other such above it: a leak's head, any
 * possible block, or a head of garbage. */
struct rs_head {
	uint64_t start;
	uint64_t held_bytes;
	uint32_t held_blocks; /* the indirect ones that count as this one's */
	uint32_t held_at;     /* where they begin in `indirect` */
	uint8_t state;
	uint8_t reason;
	bool cycle;
	bool counted; /* a runtime's object, whose reference count nothing explains */
};

struct rs_heads {
	RS_ARRAY_OF(struct rs_head);
};

struct rs_verdicts {
	uint8_t *states;              /* by rank */
	uint8_t *reasons;             /* likewise; see rs_verdicts_reason() */
	struct rs_heads heads;        /* in order of address */
	struct rs_addresses indirect; /* what the heads hold, those of garbage too */

	struct rs_heads garbage;
	uint64_t garbage_blocks;
	uint64_t garbage_bytes;

	/* With a runtime that counts references. */
	struct rs_addresses spared;   /* reachable, since they need no reference */
	struct rs_addresses pardoned; /* possible, and lost but for that */
};

/* Marks the heap's blocks, and so may be done once for each heap. `links` have kinds, or are empty;
 * they only spare reading the blocks, unless the heap has ties, which need them. Free after a
 * failure too. */
int rs_verdicts_reach(struct rs_verdicts *verdicts, struct rs_heap *heap,
		      const struct rs_links *links, const struct rs_sources *sources, size_t jobs,
		      struct rs_progress *progress, struct rs_error *err);
void rs_verdicts_free(struct rs_verdicts *verdicts);

static inline enum rs_reason rs_verdicts_reason(const struct rs_verdicts *verdicts, size_t rank)
{
	if (verdicts->states[rank] != RS_STATE_POSSIBLE)
		return RS_REASON_NONE;
	return verdicts->reasons[rank] ? verdicts->reasons[rank] : RS_REASON_INTERIOR;
}
