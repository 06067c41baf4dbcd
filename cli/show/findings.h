#pragma once

#include "cli/show/audit.h"

/* The first `top` of them. */
void show_findings(const struct audit *audit, uint64_t top);
/* `place` counts from 0. `target` is for the command that it suggests. */
void show_finding(const struct rootscan_finding *finding, size_t place, const char *target);
