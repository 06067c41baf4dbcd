/* The garbage collector's own state. The descriptor has none of it, so it is reached through the
 * table that the runtime exports for debuggers, and checked on the way. */
#pragma once

#include "libclr/runtime.h"

/* Whether objects may be moving. While the collector only stops threads or marks, none is. */
bool rs_clr_is_collecting(struct rs_clr *clr);

/* The addresses that are reserved for the managed heap; empty if unknown. */
struct rs_range rs_clr_heap_range(struct rs_clr *clr);

struct rs_clr_handle {
	uint64_t slot;
	uint64_t value;
	bool pinned;
	bool conditional; /* strong or weak by a count that we do not read */
};

/* A negative result ends the visit and is its result. */
typedef int rs_clr_handle_visit(void *context, const struct rs_clr_handle *handle);

/* Visits the handles that keep an object alive. Gives 1 if that was all of them, and 0 if not. */
int rs_clr_visit_handles(struct rs_clr *clr, rs_clr_handle_visit *visit, void *context);
