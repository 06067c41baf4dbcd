/* Disguised pointers to a block that would otherwise be lost (docs/guides/leaks.md). */
#pragma once

#include "libheap/heap.h"

enum {
	RS_LOST_SPANS = 4,
	RS_LOST_GRAIN_SHIFT = 10,
	RS_LOST_GRAINS = 1 << 20
};

/* The blocks that were unmarked when it was made, in forms that reject most words at once. */
struct rs_lost {
	const struct rs_heap *heap;
	uint64_t guard; /* glibc's, for pointers; or 0 */
	struct rs_range spans[RS_LOST_SPANS];
	size_t span_count;
	uint64_t grains[RS_LOST_GRAINS / 64]; /* a bit for each, by the low bits of its address */
};

/* `lost` is zeroed. */
void rs_lost_gather(struct rs_lost *lost, const struct rs_heap *heap);

struct rs_sighting {
	uint64_t slot;
	uint64_t word;
	uint64_t target; /* an unmarked block; 0 if the word leads to none */
	enum rs_reason reason;
};

/* For a whole word that is in no memory. */
struct rs_sighting rs_lost_sight(const struct rs_lost *lost, uint64_t word);

typedef void rs_sighted(void *context, const struct rs_sighting *sighting);

/* Tells of those whose slots lie in `range`, which is aligned. Plain pointers are among them. */
void rs_lost_search(const struct rs_lost *lost, struct rs_range range, rs_sighted *sighted,
		    void *context);
