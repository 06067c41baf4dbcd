/* The answer of `rootscan why`, put into words once for both the text and the picture. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "rootscan.h"

/* A root, a step, or a referrer. */
struct hop {
	char *name;       /* the root's, or the block's type */
	char *pointer;    /* the place of the step's or referrer's pointer, or "" */
	uint64_t address; /* of the block; 0 for a root */
	uint64_t size;
	uint32_t state;
	uint32_t reason;
	uint32_t weakness; /* of the pointer */
	uint64_t repeats;  /* steps of the same type before this one, that it stands for */
};

struct hops {
	RS_ARRAY_OF(struct hop);
	char *expression; /* the whole path in the program's language, or NULL */
};

void hops_add_root(struct hops *hops, const struct rootscan_root *root);
/* `holder` is the address of the block that has the step's pointer. */
void hops_add_block(struct hops *hops, const struct rootscan_step *step, uint64_t holder);
/* Folds the end of a path that has run through many blocks of one type, as through a list. */
void hops_fold(struct hops *hops);
