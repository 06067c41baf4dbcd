#include "libheap/runtimes/runtime.h"

const struct rs_runtime rs_jvm_runtime = { .name = "the JVM", .libraries = { "libjvm.so" } };
