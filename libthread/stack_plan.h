/* Which pages to copy for the threads' stacks. We judge by registers and mappings alone; the
 * analyser, which reads the stacks, asks for another capture in the rare case that it needs more.
 */
#pragma once

#include "libthread/arena.h"
#include "libthread/copy.h"

/* Appends what a thread with these registers is likely to need. False if memory ran out. */
bool rs_stack_guess(const struct rs_mappings *mappings, const struct rs_thread *thread,
		    struct rs_ranges *wanted);

/* Plans to copy the pages of `wanted` that are mapped, into room from `arena`. */
int rs_plan_ranges(struct rs_ranges *wanted, const struct rs_space *space, struct rs_arena *arena,
		   struct rs_copy *copy, struct rs_error *err);

/* The bytes that such a plan would copy. */
int rs_measure_ranges(struct rs_ranges *wanted, const struct rs_space *space,
		      const struct rs_mappings *mappings, uint64_t *bytes, struct rs_error *err);
