/* Entry points by their symbols. These give 1 if they have added them, 0 if the module has none, or
 * a negative status. */
#pragma once

#include "libheap/allocators/entries/entries.h"

/* Those of C, as a C library has them. */
int rs_entries_add_plain(struct rs_subject *subject, const struct rs_module *module,
			 struct rs_probe_points *points, struct rs_error *err);

/* Those of C and C++, and the guide's own. */
int rs_entries_add_own(struct rs_subject *subject, const struct rs_module *module,
		       const struct rs_entry_guide *guide, struct rs_probe_points *points,
		       struct rs_error *err);
