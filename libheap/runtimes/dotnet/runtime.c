#include "libheap/runtimes/runtime.h"

const struct rs_runtime rs_dotnet_runtime = { .name = ".NET",
					      .libraries = { "libcoreclr.so" },
					      .symbol = "DotNetRuntimeContractDescriptor" };
