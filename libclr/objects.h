/* What a reference refers to. */
#pragma once

#include "libclr/runtime.h"

/* The name of the type of the object at `address`, or "". */
const char *rs_clr_object_type(struct rs_clr *clr, uint64_t address);

/* The same for an address that may lie anywhere in an object of `heap`. Only a walk of the heap
 * could be sure, so this takes the nearest header that fits, and marks the name as a guess. */
const char *rs_clr_enclosing_type(struct rs_clr *clr, struct rs_range heap, uint64_t address);
