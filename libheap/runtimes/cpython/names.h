/* How Python's objects, variables and mistakes are put into words (docs/internals/python.md). */
#pragma once

#include "libheap/graph/owners.h"
#include "libheap/types/naming.h"

extern const struct rs_naming rs_py_names;

/* variables.c: those of modules and classes, and the interpreter's own. False if memory ran out. */
bool rs_py_find_variables(struct rs_owners *owners, struct rs_heap *heap);

/* advice.c */
void rs_py_advise(const struct rs_hoard *hoard, char *text, size_t size);
