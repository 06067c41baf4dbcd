/* Working out what the words of a type's instances are. */
#pragma once

#include "libheap/runtimes/cpython/types.h"

/* Sets the kind, the structure, the fields and what follows from them. That has been done for its
 * base. False if memory ran out. */
bool rs_py_find_fields(struct rs_py *py, struct rs_py_type *type);

/* A copy that lives as long as `py`; NULL if memory ran out. */
const char *rs_py_keep_name(struct rs_py *py, const char *name, size_t length);
/* The C string at `address`, cut to fit. */
void rs_py_read_name(const struct rs_py *py, uint64_t address, char *name, size_t size);

enum {
	RS_PY_NAME_SIZE = 256
};
