/* The words that the kernel keeps for a process, which may be a block's only address. */
#pragma once

#include "libimage/image.h"
#include "libthread/space.h"

/* While the process is stopped. Those that cannot be read leave a gap in the image's notes. */
int rs_deposits_read(const struct rs_space *space, struct rs_image *image, struct rs_error *err);

/* Appends those in `text`: the fdinfo of descriptor `id`, or the list of timers. Gives the number
 * of requests in flight whose words it does not show, or a negative status. */
int rs_deposits_parse(struct rs_deposits *deposits, enum rs_facility facility, uint32_t id,
		      struct rs_cursor text, struct rs_error *err);
