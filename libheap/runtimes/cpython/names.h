/* How Python's objects, variables and mistakes are put into words (docs/internals/python.md). */
#pragma once

#include "libheap/graph/owners.h"
#include "libheap/types/naming.h"

extern const struct rs_naming rs_py_names;

/* The standard library's variables lead to threads and event loops, and so to everything. Among
 * locals they come at this depth: after the program's, and before the library's own. */
#define RS_PY_STANDARD_DEPTH ((UINT64_C(4) << 60) - 1)

/* variables.c: those of modules and classes, and the interpreter's own. False if memory ran out. */
bool rs_py_find_variables(struct rs_owners *owners, struct rs_heap *heap);

/* locals.c, after that: those of calls. `states` are the verdicts. False if memory ran out. */
bool rs_py_find_locals(struct rs_owners *owners, struct rs_heap *heap, const uint8_t *states);

/* So many suspended calls of one function are a pile of their own. */
#define RS_PY_MANY_CALLS 16

/* strays.c: adds to the heap's weak slots; call it before variables are added. False likewise. */
bool rs_py_find_strays(const struct rs_owners *owners, struct rs_heap *heap);

/* advice.c */
void rs_py_advise(const struct rs_hoard *hoard, char *text, size_t size);
