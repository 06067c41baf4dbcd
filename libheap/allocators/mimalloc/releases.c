/* How mimalloc gives free memory back. */
#include "libheap/allocators/mimalloc/mimalloc.h"

static const struct rs_keeper keeper = {
	.name = "mimalloc",
	.unit = "page",
	.apart = "Allocate these long-lived blocks apart from short-lived ones of their size, as from "
		 "a heap of their own (mi_heap_new); or copy them to new blocks after a burst.",
};

const struct rs_release rs_mimalloc_collect = {
	&keeper,
	"A thread takes back what others freed, and purges, only while it calls the allocator.",
	"Let the threads that allocated it call mi_collect(true) after a burst of work, and run "
	"with MIMALLOC_PURGE_DELAY=0 (before 2.1, MIMALLOC_DECOMMIT_DELAY=0).",
};
