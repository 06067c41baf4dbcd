/* The report of `rootscan heap` as text for people. */
#pragma once

#include "cli/show/audit.h"

void show_heap(const struct audit *audit, uint64_t top);
