/* The few largest causes of a process's resident memory (docs/guides/heap.md). */
#pragma once

#include "libheap/findings/finding.h"

/* Fills the inquiry's findings, the largest first. Free the inquiry after a failure too. */
int rs_causes_find(struct rs_inquiry *inquiry, struct rs_error *err);
