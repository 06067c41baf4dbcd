/* The entry points of jemalloc. */
#include "libheap/allocators/entries/entries.h"
#include "libheap/allocators/jemalloc/jemalloc.h"

/* xallocx moves no block. */
static const struct rs_entry own[] = {
	{ "mallocx", RS_PROBE_MALLOC, false },
	{ "rallocx", RS_PROBE_REALLOC, false },
	{ "dallocx", RS_PROBE_FREE, false },
	{ "sdallocx", RS_PROBE_FREE, false },
	{ 0 },
};

const struct rs_entry_guide rs_jemalloc_entries = {
	.own = own,
	.prefixed = { "mallocx", "sdallocx", "mallctlbymib" },
	.marks = { .messages = (const char *const[]){ "<jemalloc>", NULL },
		   .use_of_block = RS_USE_AS_KEY },
};
