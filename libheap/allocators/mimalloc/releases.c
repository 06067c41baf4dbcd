/* How mimalloc gives free memory back. */
#include "libheap/allocators/mimalloc/mimalloc.h"

static const struct rs_keeper keeper = {
	.name = "mimalloc",
	.unit = "page",
	.apart = "from a heap of their own (mi_heap_new)",
};

const struct rs_release rs_mimalloc_collect = {
	.keeper = &keeper,
	.why_not_yet = "A thread takes back what others freed, and purges, only while it calls the "
		       "allocator.",
	.advice = "Run with MIMALLOC_PURGE_DELAY=0 (before 2.1, MIMALLOC_DECOMMIT_DELAY=0), and "
		  "let the threads "
		  "that allocated it call mi_collect(true) after a burst of work. In 2.0, that "
		  "call alone is not enough.",
};
