/* A heap's totals by verdict, which add up to the whole. */
#pragma once

#include "rootscan.h"

enum {
	VERDICT_COUNT = ROOTSCAN_STATE_GARBAGE + 1
};

struct verdict_total {
	uint64_t bytes;
	uint64_t blocks;
};

static inline struct verdict_total verdict_total(const struct rootscan_summary *heap,
						 uint32_t state)
{
	const struct verdict_total totals[VERDICT_COUNT] = {
		[ROOTSCAN_STATE_REACHABLE] = { heap->reachable_bytes - heap->garbage_bytes,
					       heap->reachable_blocks - heap->garbage_blocks },
		[ROOTSCAN_STATE_POSSIBLE] = { heap->possible_bytes, heap->possible_blocks },
		[ROOTSCAN_STATE_INDIRECT] = { heap->indirect_bytes, heap->indirect_blocks },
		[ROOTSCAN_STATE_LEAKED] = { heap->leaked_bytes - heap->indirect_bytes,
					    heap->leaked_blocks - heap->indirect_blocks },
		[ROOTSCAN_STATE_SUPPRESSED] = { heap->suppressed_bytes, heap->suppressed_blocks },
		[ROOTSCAN_STATE_GARBAGE] = { heap->garbage_bytes, heap->garbage_blocks },
	};

	return totals[state];
}
