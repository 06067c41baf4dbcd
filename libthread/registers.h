/* The registers of the threads in a stop. */
#pragma once

#include <stdbool.h>

#include "libthread/arena.h"
#include "libthread/stop.h"

/* Adds each thread of `stop` to the arena's image. One that did not stop gets what /proc shows of
 * it, and a note. */
int rs_registers_capture(const struct rs_stop *stop, bool debug_registers, struct rs_image *image,
			 struct rs_arena *arena, struct rs_error *err);
