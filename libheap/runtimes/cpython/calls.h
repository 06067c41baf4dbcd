/* The Python functions that each thread is in. This needs no heap. */
#pragma once

#include "libheap/runtimes/calls.h"

extern const struct rs_interpreter rs_py_calls;
