/* Who keeps the mappings that are not lost. */
#pragma once

#include "libheap/findings/areas.h"

void rs_report_kept_areas(struct rs_inquiry *inquiry, const struct rs_areas *areas);
