/* Deciding, before anything stops, whether an image is held whole, streamed, or refused because it
 * would not fit in memory or in the pause. */
#pragma once

#include "libthread/attempt.h"

/* `copied` is what must be copied, and `in_child` what a fork's child would have besides. Sets
 * `attempt->streamed`, and the image's room and purpose. */
int rs_budget_decide(struct attempt *attempt, uint64_t copied, uint64_t in_child,
		     struct rs_error *err);

/* Once it is known what is to be copied in all, since the process may have grown. */
int rs_budget_check_size(const struct attempt *attempt, uint64_t bytes, struct rs_error *err);

/* For a copy of `bytes` of the attempt's outline, which may be empty, during the stop. */
int rs_budget_check_pause(const struct attempt *attempt, uint64_t bytes, struct rs_error *err);
