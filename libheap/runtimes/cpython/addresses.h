/* Addresses that a program keeps as data. ctypes gives a `void *` as an int, and struct.pack() puts
 * one into bytes; either may be all that is left of a native block. An id() keeps nothing. */
#pragma once

#include "libheap/runtimes/cpython/object.h"

/* Adds to the heap's numbers those in the part of the object's value that lies in `block`, which is
 * its own or its buffer. Gives RS_OK, or a negative status with the heap's error set. */
int rs_py_note_addresses(const struct rs_py *py, const struct rs_py_object *object,
			 struct rs_range block);
