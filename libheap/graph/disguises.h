/* Disguised pointers to a block that would otherwise be lost (docs/guides/leaks.md). */
#pragma once

#include "arch/arch.h"
#include "libheap/heap.h"

#define RS_PIECE (RS_SIEVE_WORDS * RS_WORD)

enum {
	RS_LOST_SPANS = 4,
	RS_LOST_GRAIN_SHIFT = 10,
	RS_LOST_GRAINS = 1 << 20
};

/* A few ranges around many, without the widest gaps. */
struct rs_spans {
	struct rs_range at[RS_LOST_SPANS];
	size_t count;
};

/* In ascending order. */
void rs_spans_add(struct rs_spans *spans, struct rs_range range);

/* glibc's, or 0. */
uint64_t rs_pointer_guard(const struct rs_heap *heap);

/* What the addresses of `span` have in common in any disguise. */
struct rs_veil rs_veil_over(struct rs_range span, uint64_t guard);

/* A set of the aligned pieces of one tile. */
struct rs_pieces {
	uint64_t bits[RS_TILE / RS_PIECE / 64];
};

static inline void rs_pieces_add(struct rs_pieces *pieces, uint64_t address)
{
	pieces->bits[address % RS_TILE / RS_PIECE / 64] |= UINT64_C(1) << address / RS_PIECE % 64;
}

static inline bool rs_pieces_hold(const struct rs_pieces *pieces, uint64_t address)
{
	return pieces->bits[address % RS_TILE / RS_PIECE / 64] >> address / RS_PIECE % 64 & 1;
}

/* The blocks that were unmarked when it was made, in forms that reject most words at once. */
struct rs_lost {
	const struct rs_heap *heap;
	uint64_t guard;
	struct rs_spans spans;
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

/* Tells of those whose slots lie in `range`, which is aligned. Plain pointers are among them. If
 * `suspects` are given, the range is their tile, and the data of its other pieces are not read. */
void rs_lost_search(const struct rs_lost *lost, struct rs_range range,
		    const struct rs_pieces *suspects, rs_sighted *sighted, void *context);
