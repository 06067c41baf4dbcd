#include "libheap/runtimes/runtime.h"

const struct rs_runtime rs_go_runtime = { .name = "Go",
					  .section = ".go.buildinfo",
					  .needs_no_malloc = true };
