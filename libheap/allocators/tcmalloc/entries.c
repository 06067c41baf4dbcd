/* The entry points of tcmalloc. */
#include "libheap/allocators/entries/entries.h"
#include "libheap/allocators/tcmalloc/tcmalloc.h"

static const struct rs_entry own[] = {
	{ "tc_malloc", RS_PROBE_MALLOC, false },
	{ "tc_malloc_skip_new_handler", RS_PROBE_MALLOC, true },
	{ "tc_calloc", RS_PROBE_CALLOC, false },
	{ "tc_realloc", RS_PROBE_REALLOC, false },
	{ "tc_memalign", RS_PROBE_MEMALIGN, false },
	{ "tc_new", RS_PROBE_MALLOC, false },
	{ "tc_new_nothrow", RS_PROBE_MALLOC, false },
	{ "tc_new_aligned", RS_PROBE_MALLOC, false },
	{ "tc_new_aligned_nothrow", RS_PROBE_MALLOC, false },
	{ "tc_free", RS_PROBE_FREE, false },
	{ "tc_cfree", RS_PROBE_FREE, false },
	{ "tc_free_sized", RS_PROBE_FREE, false },
	{ "tc_free_aligned_sized", RS_PROBE_FREE, false },
	{ "tc_delete", RS_PROBE_FREE, false },
	{ "tc_delete_sized", RS_PROBE_FREE, false },
	{ "tc_delete_nothrow", RS_PROBE_FREE, false },
	{ "tc_delete_aligned", RS_PROBE_FREE, false },
	{ "tc_delete_sized_aligned", RS_PROBE_FREE, false },
	{ "tc_delete_aligned_nothrow", RS_PROBE_FREE, false },
	{ "tc_deletearray", RS_PROBE_FREE, false },
	{ "tc_deletearray_sized", RS_PROBE_FREE, false },
	{ "tc_deletearray_nothrow", RS_PROBE_FREE, false },
	{ "tc_deletearray_aligned", RS_PROBE_FREE, false },
	{ "tc_deletearray_sized_aligned", RS_PROBE_FREE, false },
	{ "tc_deletearray_aligned_nothrow", RS_PROBE_FREE, false },
	{ 0 },
};

static const char *const messages[] = { "tcmalloc: ",       "Attempt to free invalid pointer",
					"src/tcmalloc.cc",  "src/page_heap",
					"src/thread_cache", "src/system-alloc.cc",
					"src/common.cc",    NULL };

/* Later releases have no such section. */
const struct rs_entry_guide rs_tcmalloc_entries = {
	.own = own,
	.marks = { .section = "google_malloc",
		   .messages = messages,
		   .use_of_block = RS_USE_AS_KEY },
};
