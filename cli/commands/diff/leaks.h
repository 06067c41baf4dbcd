/* The leaks that one side has and the other had not. */
#pragma once

#include "cli/commands/diff/side.h"

struct new_leaks {
	bool by_address;
	struct blocks blocks;  /* only if by address */
	struct changes groups; /* each one's growth is what is new */
	uint64_t total_bytes;
	uint64_t total_blocks;
	struct amounts before, after; /* from which `groups` borrows */
};

/* The result borrows from the sides. */
struct new_leaks new_leaks_find(const struct side *old, const struct side *new);
void new_leaks_free(struct new_leaks *leaks);
