/* Opening the files of which a process maps code. */
#pragma once

#include "libimage/image.h"
#include "libthread/space.h"

/* Adds to the image those that it lacks. One that cannot be opened is left out: its pages can
 * still be read from the process. */
void rs_files_open(const struct rs_space *space, struct rs_image *image);

/* The regular file behind any mapping, for reading; or a negative number. */
int rs_files_open_mapped(const struct rs_space *space, const struct rs_mapping *mapping);
