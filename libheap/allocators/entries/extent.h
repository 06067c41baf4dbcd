/* Which of a module's functions are an allocator's. */
#pragma once

#include "libheap/allocators/entries/entries.h"
#include "libheap/allocators/entries/functions.h"

enum rs_standing {
	RS_OUTSIDE,
	RS_FRINGE, /* it uses the allocator's variables, or one of its constants */
	RS_CORE,   /* it is sure to be no part of the program */
};

/* Fills in one for each function; they begin as RS_OUTSIDE. False if memory ran out. */
bool rs_extent_find(struct rs_subject *subject, const struct rs_functions *functions,
		    const struct rs_code_marks *marks, enum rs_standing *standings);
