/* Telling the user of a copy that a fork would serve better. */
#pragma once

#include "libthread/capture.h"

/* Whether a fork that was not asked for would be tried, as far as can be seen without a stop. */
bool rs_fork_might_work(const struct rs_capture_plan *plan, const struct rs_space *space);

/* Adds a note if the pause was long, and a fork would shorten it. */
void rs_fork_hint(const struct rs_capture_plan *plan, const struct rs_space *space,
		  uint64_t pause_us, struct rs_image *image);
