/* A second look at the blocks that marking did not reach, before any is accused. */
#pragma once

#include "libheap/graph/links.h"
#include "libheap/graph/sources.h"

/* Marks those that disguised pointers lead to, and all that hangs from them. Sets their `reasons`,
 * which go by rank, and the heap's list of those pointers. `suspects` are those of struct rs_links.
 */
int rs_rescue(struct rs_heap *heap, const struct rs_sources *sources,
	      const struct rs_pieces *suspects, size_t jobs, uint8_t *reasons,
	      struct rs_error *err);
