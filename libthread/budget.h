/* Refusing, before anything stops, an image that would not fit in memory or in the pause. */
#pragma once

#include "libthread/capture.h"

/* `outline` is where to take samples of the speed, and may be empty. */
int rs_budget_check(const struct rs_capture_plan *plan, const struct rs_space *space,
		    const struct rs_memory *outline, uint64_t bytes, struct rs_error *err);

/* Only against the daemon's limit, which the stop checks again. */
int rs_budget_check_size(const struct rs_capture_plan *plan, uint64_t bytes, struct rs_error *err);
