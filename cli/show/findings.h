#pragma once

#include "cli/show/audit.h"

/* The first `top` of them. */
void show_findings(const struct audit *audit, uint64_t top);
