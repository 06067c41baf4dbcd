/* Unwinding managed code. */
#pragma once

#include "libclr/code.h"
#include "libscan/managed.h"

/* The word that a younger frame saved at `address`. */
struct rs_saved rs_clr_load(struct rs_clr *clr, uint64_t address);

/* Turns a frame of `code` into its caller. After a failure the frame is as before. */
bool rs_clr_unwind(struct rs_clr *clr, const struct rs_clr_code *code, struct rs_activation *frame);

/* The same for a frame that was interrupted in a write barrier or another of the runtime's stubs,
 * if the return address of a method is on top of its stack. */
bool rs_clr_leave_stub(struct rs_clr *clr, struct rs_activation *frame);

/* Whether a call instruction ends at the address. */
bool rs_clr_follows_call(struct rs_clr *clr, uint64_t address);
