/* Guessing, from a few pages of a process, how many blocks and pointers it has. It knows no
 * allocator, and only counts the words that look like addresses or sizes. */
#pragma once

#include "libimage/mapping.h"
#include "libimage/memory.h"
#include "libimage/needs.h"

struct rs_guess {
	struct rs_load low;  /* what it very likely has */
	struct rs_load high; /* what it is unlikely to exceed */
};

struct rs_sampler {
	const struct rs_mappings *mappings;
	const struct rs_memory *outline; /* the pages to choose from */
	/* Gives the length read. If NULL, the outline has the bytes. */
	size_t (*read)(void *context, uint64_t address, void *into, size_t length);
	void *context;
};

/* The outline's pages stand for `bytes`. */
struct rs_guess rs_sample_load(const struct rs_sampler *sampler, uint64_t bytes);
