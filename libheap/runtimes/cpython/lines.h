/* A code object's table of lines. */
#pragma once

#include "base/cursor.h"

/* These give the line of the instruction at `index`, in units of two bytes; or 0 if it has none. */

/* Of 3.10: pairs of a length in bytes and a change of the line. */
uint32_t rs_py_line_in_pairs(struct rs_cursor table, uint32_t first_line, uint64_t index);

/* Since 3.11: entries of varying length, which have columns too. */
uint32_t rs_py_line_in_locations(struct rs_cursor table, uint32_t first_line, uint64_t index);
