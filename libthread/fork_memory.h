/* Which memory of a fork snapshot is read from the process, in the pause, and which from the child.
 */
#pragma once

#include "libimage/image.h"
#include "libthread/space.h"

/* Outlines the pages of the mappings in `unforked`, which the pause will have to copy. */
int rs_fork_outline_likely(const struct rs_space *space, const struct rs_mappings *mappings,
			   const struct rs_ranges *unforked, struct rs_memory *outline,
			   struct rs_error *err);

/* In the pause: outlines what the child really lacks, and lists the other mappings. */
int rs_fork_outline_lacking(const struct rs_space *process, const struct rs_space *child,
			    struct rs_image *image, struct rs_memory *outline,
			    struct rs_mappings *inherited, struct rs_error *err);
