/* Which pages to copy for an image of all memory (docs/internals/capture.md). */
#pragma once

#include "libimage/image.h"
#include "libthread/shared_plan.h"
#include "libthread/space.h"

/* Replaces `outline` by extents without room. What has to be left out goes to `notes`. If the
 * process is `ending`, nothing can be fetched from it later, so its modules are planned too.
 * `early` may be NULL. */
int rs_outline_all(const struct rs_space *space, const struct rs_mappings *mappings, bool ending,
		   struct rs_early *early, struct rs_memory *outline, struct rs_notes *notes,
		   struct rs_error *err);

/* Adds the pages of `existing`, which lie in `range`, and the rest of it as zeroes. False if memory
 * ran out. */
bool rs_outline_with_zeroes(struct rs_memory *outline, struct rs_range range,
			    const struct rs_ranges *existing);
