/* GCRefMaps: a ReadyToRun image's record of the references that a call through an import cell
 * passes. */
#pragma once

#include "libclr/formats/arguments.h"
#include "libclr/formats/r2r.h"

/* The input's address of a cell's map. RS_DECODE_ABSENT: no import section with maps has a cell
 * at this RVA. */
enum rs_decoded rs_gcrefmap_find(const struct rs_r2r *r2r, uint32_t cell, uint64_t *address);

/* RS_DECODE_CANNOT_TELL: a call with variable arguments. */
enum rs_decoded rs_gcrefmap_decode(struct rs_input input, uint64_t address,
				   struct rs_arguments *arguments);
/* The same for the buffer of a tail call, in which the arguments have no gap between them. */
enum rs_decoded rs_gcrefmap_decode_buffer(struct rs_input input, uint64_t address,
					  struct rs_arguments *arguments);
