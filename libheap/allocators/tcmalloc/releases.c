/* How tcmalloc gives free memory back. */
#include "libheap/allocators/tcmalloc/tcmalloc.h"

static const struct rs_keeper keeper = {
	.name = "tcmalloc",
	.unit = "span",
	.apart = "Allocate these long-lived blocks apart from short-lived ones of their size, as from "
		 "a pool or one array; or copy them to new blocks after a burst.",
};

const struct rs_release rs_tcmalloc_release = {
	&keeper,
	"By default, about one page is released for each thousand that are freed.",
	"Call MallocExtension::instance()->ReleaseFreeMemory() after a burst of work (in C, "
	"MallocExtension_ReleaseFreeMemory), or run with TCMALLOC_AGGRESSIVE_DECOMMIT=true.",
};

const struct rs_release rs_tcmalloc_uncache = {
	&keeper,
	"Freed blocks in caches keep these spans even from ReleaseFreeMemory.",
	"Let idle threads call MallocExtension::instance()->MarkThreadIdle(), or lower "
	"TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES and TCMALLOC_TRANSFER_NUM_OBJ.",
};
