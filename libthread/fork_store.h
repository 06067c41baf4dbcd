/* The child of a fork as the store of a streamed image. */
#pragma once

#include "libimage/image.h"
#include "libthread/space.h"

/* Makes the image read `stored` through the child's descriptor, which stays the child's. False if
 * memory ran out. */
bool rs_fork_store_attach(const struct rs_space *child, const struct rs_memory *stored,
			  struct rs_image *image);

/* Divides the child's `outline` into what can be read from it again and again with the same
 * result, and the rest, which has to be copied. */
int rs_fork_store_divide(const struct rs_space *child, const struct rs_mappings *mappings,
			 const struct rs_memory *outline, struct rs_memory *stored,
			 struct rs_memory *copied, struct rs_error *err);
