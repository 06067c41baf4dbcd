/* The allocators that can be read. */
#pragma once

#include "libheap/allocators/allocator.h"

/* In the order in which they read. */
extern const struct rs_allocator *const rs_allocators[];
extern const size_t rs_allocator_count;
