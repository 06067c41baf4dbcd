/* What all blocks of a type keep: the sum over those that no other of the type dominates. */
#pragma once

#include "libheap/findings/retention.h"
#include "libheap/graph/preorder.h"

/* What a node dominates, with itself. */
struct __attribute__((packed)) rs_dominion {
	uint64_t bytes;
	uint32_t blocks;
};

/* Sets `outermost_bytes` of each fold. `folds` and `dominions` go by the numbers of `tree`, whose
 * parents are dominators; the counts of blocks are written over. False if memory ran out. */
bool rs_outermost_sum(struct rs_retention *retention, const struct rs_preorder *tree,
		      const uint32_t *folds, struct rs_dominion *dominions, size_t type_count);
