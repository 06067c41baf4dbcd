/* The finders of each kind of finding. Each adds to the inquiry those that are not trivial. */
#pragma once

#include "libheap/findings/finding.h"

void rs_find_lost(struct rs_inquiry *inquiry);
void rs_find_kept(struct rs_inquiry *inquiry);
