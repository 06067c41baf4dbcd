/* The finders of each kind of finding. Each adds to the inquiry those that are not trivial. */
#pragma once

#include "libheap/findings/finding.h"

void rs_find_lost(struct rs_inquiry *inquiry);
void rs_find_garbage(struct rs_inquiry *inquiry);
void rs_find_kept(struct rs_inquiry *inquiry);
void rs_find_returnable(struct rs_inquiry *inquiry);
void rs_find_pinned(struct rs_inquiry *inquiry);
/* Of threads that were never joined, and of those that run. */
void rs_find_thread_stacks(struct rs_inquiry *inquiry);
/* The lost ones, and those that an owner keeps. */
void rs_find_mappings(struct rs_inquiry *inquiry);
void rs_find_large_globals(struct rs_inquiry *inquiry);

/* What it keeps counts for the threads that were never joined. */
static inline bool rs_is_ended_threads(const struct rs_owner *owner)
{
	return owner->source == RS_SOURCE_TLS && owner->tid == 0;
}
