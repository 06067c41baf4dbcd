/* The places where memory piles up below its owners. */
#pragma once

#include "libheap/findings/finding.h"

/* Folds that a programmer would not tell apart: those of one variable in many threads, and nameless
 * blocks that differ only in size. */
struct rs_limb {
	uint32_t parent; /* a lower index; an owner's own limb has itself */
	uint32_t top;    /* the owner's own limb */
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t pile;              /* that its own blocks count for, plus one; or 0 */
	uint32_t threads;           /* of a top: how many owners it stands for */
	const struct rs_fold *fold; /* the largest */
	struct rs_amount own;
	struct rs_filling filling;
	uint64_t own_resident;
	uint64_t resident; /* with all below */
};

/* All that lies at or below one path, and below no longer one. */
struct rs_pile {
	char path[RS_TRAIL_SIZE];
	uint32_t entry;    /* the limb where it piles up */
	uint32_t heaviest; /* the limb whose own blocks weigh the most */
	bool many;         /* the entry's blocks are many; else a few are large */
	uint64_t entries;
	struct rs_amount all;
	uint64_t resident_bytes;
};

/* A zeroed one is empty. */
struct rs_piles {
	RS_ARRAY_OF(struct rs_pile);
	struct {
		RS_ARRAY_OF(struct rs_limb);
	} limbs;
	uint32_t *limb_of; /* by fold */
};

static inline uint32_t rs_limb_index_of(const struct rs_inquiry *inquiry,
					const struct rs_piles *piles, uint32_t rank)
{
	return piles->limb_of[inquiry->retention->fold_of[rank]];
}

/* Looks no closer at what is trivial. False if memory ran out; free the piles then too. */
bool rs_piles_find(struct rs_piles *piles, const struct rs_inquiry *inquiry);
void rs_piles_free(struct rs_piles *piles);
