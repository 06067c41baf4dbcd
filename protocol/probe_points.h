/* Where an analyser asks its tracer to watch a process allocate. The tracer trusts none of it. */
#pragma once

#include <stdint.h>

#include "base/array.h"

/* What the function does with its arguments. */
enum rs_probe_role {
	RS_PROBE_MALLOC,         /* (size), as also `new` and valloc */
	RS_PROBE_CALLOC,         /* (count, size) */
	RS_PROBE_REALLOC,        /* (old, size) */
	RS_PROBE_MEMALIGN,       /* (alignment, size) */
	RS_PROBE_POSIX_MEMALIGN, /* (&block, alignment, size) */
	RS_PROBE_FREE,           /* (block), as also `delete` */
	RS_PROBE_ROLES
};

/* The first instruction of a function, in a file that the process has mapped as code. */
struct rs_probe_point {
	uint64_t address;
	uint64_t role; /* enum rs_probe_role */
};

struct rs_probe_points {
	RS_ARRAY_OF(struct rs_probe_point);
};
