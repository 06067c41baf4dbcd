#include "libheap/runtimes/runtime.h"

const struct rs_runtime rs_cpython_runtime = { .name = "CPython",
					       .libraries = { "libpython" },
					       .symbol = "PyObject_Malloc" };
