/* Which call of a backtrace is to blame: the first that is not the allocator's, a standard
 * library's or a wrapper's (docs/internals/blame.md). */
#pragma once

#include "libheap/sites/callers.h"

struct rs_chain {
	struct rs_caller *const *callers; /* innermost first */
	size_t count;
	bool cut;
};

/* Begins as zeroes but for the first. */
struct rs_blame {
	struct rs_types *types;
	struct rs_map callees;       /* by a module's address: all that its code may call, sorted */
	struct rs_map first_callers; /* by callee of a caller: see rs_blame_notice() */
};

/* To be told of all chains before any is judged. */
void rs_blame_notice(struct rs_blame *blame, struct rs_chain chain);

/* An index among the lines of all its callers. False if there is none to blame, and that is only
 * the best there is. */
bool rs_blame_find(struct rs_blame *blame, struct rs_chain chain, uint32_t *index);

void rs_blame_free(struct rs_blame *blame);
