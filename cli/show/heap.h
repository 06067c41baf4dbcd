/* The report of `rootscan heap` as text for people. */
#pragma once

#include "cli/show/audit.h"

/* A `top` of 0 gives each list its usual length. */
void show_heap(const struct audit *audit, uint64_t top);
