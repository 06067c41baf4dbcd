/* The finders of causes that are not about the graph of blocks (docs/internals/findings.md). */
#pragma once

#include "libheap/findings/finding.h"

void rs_find_returnable(struct rs_inquiry *inquiry);
void rs_find_pinned(struct rs_inquiry *inquiry);
/* Of threads that were never joined, and of those that run. */
void rs_find_thread_stacks(struct rs_inquiry *inquiry);
/* The lost ones, and those that an owner keeps. */
void rs_find_mappings(struct rs_inquiry *inquiry);
void rs_find_large_globals(struct rs_inquiry *inquiry);
