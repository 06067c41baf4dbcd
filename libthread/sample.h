/* Guessing, from a few pages of a running process, how many blocks and pointers it has. It knows no
 * allocator, and only counts the words that look like addresses. */
#pragma once

#include "libimage/memory.h"
#include "libimage/needs.h"
#include "libthread/space.h"

struct rs_guess {
	struct rs_load low;  /* what it very likely has */
	struct rs_load high; /* what it is unlikely to exceed */
};

/* `outline` lists the pages to choose from, which stand for `bytes`. */
struct rs_guess rs_sample_load(const struct rs_space *space, const struct rs_memory *outline,
			       uint64_t bytes);
