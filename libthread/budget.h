/* Refusing, before anything stops, an image that would not fit in memory or in the pause. */
#pragma once

#include "libthread/capture.h"

int rs_budget_check(const struct rs_capture_plan *plan, const struct rs_space *space,
		    const struct rs_memory *outline, struct rs_error *err);
