/* What reference counts say of the blocks that no root reaches. All of it needs a runtime that has
 * `count_of`. */
#pragma once

#include "libheap/graph/verdicts.h"
#include "libheap/runtimes/runtime.h"

static inline bool rs_heap_has_counts(const struct rs_heap *heap)
{
	return heap->runtime && heap->runtime->count_of;
}

/* The unmarked objects that need no reference: immortal ones, and those being made or freed. */
bool rs_counts_find_spared(const struct rs_heap *heap, struct rs_addresses *spared);

/* Of the unmarked objects, `unexplained` gets those that count more references than the unmarked
 * blocks have to them, and `explained` the rest. */
bool rs_counts_explain(const struct rs_heap *heap, struct rs_addresses *unexplained,
		       struct rs_addresses *explained);

/* Makes RS_STATE_POSSIBLE the `state` of each head that may have been kept on purpose. */
bool rs_counts_pardon(const struct rs_heap *heap, struct rs_heads *heads);

/* All three give false if memory ran out. */
