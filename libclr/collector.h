/* The garbage collector's own state. The contract has none of it, so it is reached through the
 * table that the runtime exports for debuggers, and checked on the way. */
#pragma once

#include "libclr/runtime.h"

/* Offsets in GcDacVars, which only grows within a major version. All but the first two hold
 * addresses. */
enum rs_clr_collector_variable {
	RS_CLR_GC_GENERATION_SIZE = 8,
	RS_CLR_GC_GENERATIONS = 16,
	RS_CLR_GC_GENERATION_TABLE = 48, /* these four of the workstation collector */
	RS_CLR_GC_CURRENT_REGION = 80,
	RS_CLR_GC_ALLOCATED = 120,
	RS_CLR_GC_FINALIZER_QUEUE = 144,
	RS_CLR_GC_HEAP_COUNT = 176,
	RS_CLR_GC_HEAPS = 184,
	RS_CLR_GC_MOVERS = 192, /* how many threads are planning or moving objects */
	RS_CLR_GC_HANDLE_MAP = 232,
	RS_CLR_GC_HEAP_OFFSETS = 240, /* of the members of a server's heap */
	RS_CLR_GC_GENERATION_OFFSETS = 248,
	RS_CLR_GC_TABLES = 256,
};

/* Another version counts as a fault. */
uint64_t rs_clr_collector_variable(struct rs_clr *clr, enum rs_clr_collector_variable which);

/* How many heaps the server collector is using; 0 under the workstation collector. */
uint64_t rs_clr_server_heaps(struct rs_clr *clr);

/* Whether objects may be moving. While the collector only stops threads or marks, none is. */
bool rs_clr_is_collecting(struct rs_clr *clr);

/* The addresses that are reserved for the managed heap; empty if unknown. */
struct rs_range rs_clr_heap_range(struct rs_clr *clr);
