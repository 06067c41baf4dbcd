/* What a core file lacks, as far as its headers and threads show. */
#pragma once

#include "libimage/image.h"

/* Notes the gaps of an image whose mappings have their names. The normal sets are the core's
 * segments, and those without contents. Pages that only seem to be zero become missing. False if
 * memory ran out. */
bool rs_core_note_gaps(struct rs_image *image, const struct rs_ranges *listed,
		       const struct rs_ranges *empty, bool from_gdb);
