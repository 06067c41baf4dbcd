/* The calls that led to an allocation, as text. */
#pragma once

#include <stdbool.h>

#include "rootscan.h"

/* The callers that a report shows: `end` is past the outermost. */
struct shown_callers {
	size_t first;
	size_t end;
};

/* The blamed one, the one that it calls, and outer ones, up to `depth` in all; or else every one.
 */
struct shown_callers shown_callers_of(const struct rootscan_backtrace *stack, uint64_t depth);

/* The function, or else the place in its module. The caller frees it. */
char *caller_name(const struct rootscan_backtrace *stack, const struct rootscan_caller *caller);

/* A line for each. */
void show_backtrace(const struct rootscan_backtrace *stack, uint64_t depth, size_t indent);
