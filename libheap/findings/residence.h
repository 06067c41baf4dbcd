/* A block's pages cost nothing until they are written. */
#pragma once

#include "libheap/findings/retention.h"

uint64_t rs_block_resident(const struct rs_heap *heap, uint64_t start);

/* Adds to `unwritten`, by fold, the bytes of its own blocks that are not resident. */
void rs_folds_unwritten(const struct rs_heap *heap, const struct rs_retention *retention,
			uint64_t *unwritten);
