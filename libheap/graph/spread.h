/* Marking along stored links, which reads nothing of the image. */
#pragma once

#include "libheap/graph/links.h"

/* Set `links`, which have kinds, and `jobs`, and leave the rest zero. */
struct rs_spread {
	const struct rs_links *links;
	size_t jobs;
	uint64_t *reached;  /* a bit for each rank; then a copy for each other thread of a sweep */
	uint64_t *followed; /* likewise */
	uint32_t *stack;
};

/* False if memory ran out. Free it then too. */
bool rs_spread_open(struct rs_spread *spread, const struct rs_blocks *blocks);
void rs_spread_free(struct rs_spread *spread);

/* Of a block that has just been marked. Any thread may call it. */
static inline void rs_spread_seed(const struct rs_spread *spread, uint32_t rank)
{
	__atomic_fetch_or(&spread->reached[rank / 64], UINT64_C(1) << rank % 64, __ATOMIC_RELAXED);
}

/* Marks what the seeds lead to. `interior` and `reasons` are those of struct rs_marker. */
void rs_spread_run(const struct rs_spread *spread, const struct rs_blocks *blocks, bool interior,
		   uint8_t *reasons);
