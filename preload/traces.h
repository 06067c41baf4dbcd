/* The calls that have led here. */
#pragma once

#include "arch/arch.h"

/* The name of their trace, from the caller of the function with this frame on; or 0. */
uint32_t trace_from(const struct rs_frame_link *link);
