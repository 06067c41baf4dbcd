/* Room in an image that is faulted in before a stop and handed out during it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libimage/image.h"

struct rs_arena {
	struct rs_image *image; /* which gives further blocks; or NULL */
	uint8_t *at;
	size_t left;
};

/* Starts a new block of at least `size` bytes, and faults them in. False if memory ran out. */
bool rs_arena_prepare(struct rs_arena *arena, size_t size);

/* Bytes at a multiple of 64. Starts a new block if it must; NULL if memory ran out. */
uint8_t *rs_arena_take(struct rs_arena *arena, size_t size);
