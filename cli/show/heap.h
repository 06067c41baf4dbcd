/* The report of `rootscan heap` as text for people. */
#pragma once

#include "cli/show/audit.h"

/* `target` is the operand, for the hint on what to ask next. */
void show_heap(const struct audit *audit, uint64_t top, const char *target);
