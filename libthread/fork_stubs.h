/* Finding the instructions that a fork borrows. No code of the process is ever changed. */
#pragma once

#include "arch/arch.h"
#include "libthread/space.h"

/* Keeps `stubs` if the process still has them, and else searches. RS_EUNSUPPORTED if in vain. */
int rs_fork_find_stubs(struct rs_stubs *stubs, const struct rs_space *space, struct rs_error *err);
