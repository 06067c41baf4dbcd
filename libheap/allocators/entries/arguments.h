/* What a function does with its first arguments, as far as a bounded walk of its code shows. */
#pragma once

#include "libheap/allocators/entries/functions.h"

enum {
	RS_FOLLOWED_ARGUMENTS = 3
};

enum rs_argument_use {
	RS_USE_ANY = 1 << 0,
	RS_USE_AS_SIZE = 1 << 1,      /* it is compared with a limit, as no address would be */
	RS_USE_AS_ALIGNMENT = 1 << 2, /* it is tested for being a power of two */
	RS_USE_AS_FACTOR = 1 << 3,    /* of another argument */
	RS_USE_AS_TERM = 1 << 4,      /* likewise */
	RS_USE_AS_ADDRESS = 1 << 5,
	RS_USE_OF_HEADER = 1 << 6, /* as an address, of the bytes just before it */
	RS_USE_AS_KEY = 1 << 7,    /* it is rounded down to a large unit, to find its metadata */
};

struct rs_uses {
	unsigned of[RS_FOLLOWED_ARGUMENTS];
};

/* False if memory ran out. */
bool rs_arguments_follow(struct rs_modules *modules, const struct rs_functions *functions,
			 uint64_t start, struct rs_uses *uses);

/* Whether the code that a call returns to reads its result at once. */
bool rs_result_is_read(struct rs_modules *modules, uint64_t return_address);
