/* The part that a function plays in an allocation, as far as its name and its file tell. */
#pragma once

#include "libheap/sites/callers.h"

enum rs_part {
	RS_PART_UNSEEN,
	RS_PART_OWN,     /* the program's, unless it is seen to be a wrapper */
	RS_PART_HELPER,  /* it has to do with allocating, and so belongs to a wrapper that calls it
			  */
	RS_PART_WRAPPER, /* such as xmalloc */
	RS_PART_LIBRARY, /* the allocator, or a language's own */
	RS_PART_GATE,    /* likewise, and so is all that it calls */
};

enum rs_part rs_part_of(const struct rs_module *module, struct rs_source_line *line);
