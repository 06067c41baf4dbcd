/* Births from the table that the library of `leaks --stacks` keeps in a process. */
#pragma once

#include "libheap/graph/verdicts.h"

/* Gives the image the births of these heads, unless it has births or no table. */
int rs_births_read_recorded(const struct rs_heap *heap, const struct rs_heads *heads,
			    struct rs_error *err);

/* Why some blocks have no birth there, and what to do about it. */
const char *rs_births_why_unrecorded(const struct rs_heap *heap);
