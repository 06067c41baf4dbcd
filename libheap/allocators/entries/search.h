/* Entry points without symbols (docs/internals/blame.md). */
#pragma once

#include "libheap/allocators/entries/entries.h"

/* Gives 1 if it has added them, 0 if they were not found, or a negative status. */
int rs_entries_search(struct rs_subject *subject, const struct rs_module *module,
		      const struct rs_code_marks *marks, struct rs_probe_points *points,
		      struct rs_error *err);
