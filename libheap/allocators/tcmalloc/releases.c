/* How tcmalloc gives free memory back. */
#include "libheap/allocators/tcmalloc/tcmalloc.h"

static const struct rs_keeper keeper = {
	.name = "tcmalloc",
	.unit = "span",
	.apart = "from a pool or one array",
};

const struct rs_release rs_tcmalloc_release = {
	.keeper = &keeper,
	.why_not_yet = "By default, about one page is released for each thousand that are freed.",
	.advice = "Call MallocExtension::instance()->ReleaseFreeMemory() after a burst of work (in "
		  "C, "
		  "MallocExtension_ReleaseFreeMemory), or run with "
		  "TCMALLOC_AGGRESSIVE_DECOMMIT=true.",
};

const struct rs_release rs_tcmalloc_uncache = {
	.keeper = &keeper,
	.why_not_yet = "Freed blocks in caches keep these spans even from ReleaseFreeMemory.",
	.advice = "Let idle threads call MallocExtension::instance()->MarkThreadIdle(), or lower "
		  "TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES and TCMALLOC_TRANSFER_NUM_OBJ.",
	.is_cached = true,
};
