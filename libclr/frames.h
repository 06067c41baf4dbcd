/* Lets the general unwinder step through managed frames, and name them. */
#pragma once

#include "libclr/runtime.h"

struct rs_clr_frames {
	struct rs_managed_code managed; /* first, so that its functions find the rest */
	struct rs_clr *clr;             /* not owned */
};

struct rs_clr_frames rs_clr_frames_of(struct rs_clr *clr);
