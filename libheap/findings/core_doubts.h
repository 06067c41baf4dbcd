/* Roots that a core file may lack with no trace in its headers. Only the process's own code and
 * pointers give them away. */
#pragma once

#include "libheap/graph/sources.h"

/* For a core of gdb's, which drops what is under MADV_DONTDUMP and gives up at a guard region.
 * Does nothing for any other image. */
void rs_core_doubt_memory(const struct rs_heap *heap, struct rs_notes *notes);

/* Weaker signs, for any file in which blocks seem lost: more roots could only clear those. */
void rs_core_doubt_leaks(const struct rs_heap *heap, const struct rs_sources *sources,
			 struct rs_notes *notes);
