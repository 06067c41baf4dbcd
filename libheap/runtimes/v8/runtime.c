#include "libheap/runtimes/runtime.h"

const struct rs_runtime rs_v8_runtime = { .name = "V8",
					  .libraries = { "libnode.so", "libv8.so" },
					  .symbol = "_ZN2v82V810GetVersionEv" };
