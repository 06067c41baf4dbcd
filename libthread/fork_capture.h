/* The steps of a capture that differ for a fork: which memory is read from the process, in the
 * pause, and which from the child. */
#pragma once

#include "libthread/attempt.h"

/* Before the stop: outlines what the pause is likely to copy, and gives the image's size. */
int rs_fork_measure(struct attempt *attempt, uint64_t *bytes, struct rs_error *err);

/* In the stop: forks, and outlines what the child shares or lacks. */
int rs_fork_and_outline(struct attempt *attempt, struct rs_error *err);

/* After it: copies the rest from the child, streams it, or hands it to the plan's `keep_child`. */
int rs_fork_read_child(struct attempt *attempt, const struct rs_capture_cost *so_far,
		       struct rs_error *err);
