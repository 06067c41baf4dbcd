/* A run of chunks that a killed thread left half changed. No later capture can do better. */
#pragma once

#include "libheap/allocators/glibc/chunks.h"

/* Goes on past the fault of a walk, and clears it if the rest of the run is sound. The few chunks
 * that the thread was splitting or merging count as in use, and as held by it. */
int rs_glibc_mend_run(struct glibc *glibc, struct run *run);
