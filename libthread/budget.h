/* Refusing, before anything stops, an image that would not fit in memory or in the pause. */
#pragma once

#include "libthread/capture.h"

/* `outline` is where to take samples of the speed, and may be empty. `early_bytes` of the image are
 * copied before the pause. */
int rs_budget_check(const struct rs_capture_plan *plan, const struct rs_space *space,
		    const struct rs_memory *outline, uint64_t bytes, uint64_t early_bytes,
		    struct rs_error *err);

/* Only against the daemon's limit, which the stop checks again. */
int rs_budget_check_size(const struct rs_capture_plan *plan, uint64_t bytes, struct rs_error *err);
