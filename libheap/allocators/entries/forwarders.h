/* Entry points that only pass their call on to others. Each probe takes time to remove. */
#pragma once

#include "libimage/elf/modules.h"
#include "protocol/probe_points.h"

/* False if memory ran out. */
bool rs_entries_drop_forwarders(struct rs_modules *modules, struct rs_probe_points *points);
