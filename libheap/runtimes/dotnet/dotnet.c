#include "libheap/runtimes/dotnet/dotnet.h"

#include <inttypes.h>

#include "libheap/runtimes/runtime.h"

int rs_dn_refuse(struct rs_dn *dn, const char *what, uint64_t address)
{
	return rs_heap_refuse_runtime(
		dn->heap, true,
		"at 0x%" PRIx64 " %s, as while the collector is at work; try again: if "
		"the address stays, unsafe or native code has damaged the heap",
		address, what);
}
