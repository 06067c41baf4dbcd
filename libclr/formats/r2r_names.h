/* The names of a ReadyToRun image's methods, from the image alone. */
#pragma once

#include "libclr/formats/metadata.h"
#include "libclr/formats/r2r.h"

/* "System.Collections.Generic.List<System.Int32>.Add", cut or emptied like the names of metadata.h.
 * A type argument from another assembly may be "?". RS_DECODE_ABSENT: the method has no token. */
enum rs_decoded rs_r2r_method_name(const struct rs_r2r *r2r, const struct rs_metadata *metadata,
				   const struct rs_r2r_method *method, char *name, size_t size);
