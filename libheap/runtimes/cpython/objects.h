/* Making the edges of Python's objects exact. */
#pragma once

#include "libheap/runtimes/cpython/python.h"

/* Call it when `py` has an interpreter, and the heap has all of its blocks and is sealed. Finds the
 * types, takes the free lists out of the blocks, sets the objects' origins, and mutes every word
 * that the visitor does not give as an edge. Gives what the `read` of a runtime does. */
int rs_py_read_objects(struct rs_py *py);
