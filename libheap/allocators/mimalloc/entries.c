/* The entry points of mimalloc. */
#include "libheap/allocators/entries/entries.h"
#include "libheap/allocators/mimalloc/mimalloc.h"

/* The forms of realloc that have a count before the size are watched only as they free. Those that
 * begin with a heap are not: they free by a call of mi_free (.assume.every-free). */
static const struct rs_entry own[] = {
	{ "mi_malloc", RS_PROBE_MALLOC, false },
	{ "mi_calloc", RS_PROBE_CALLOC, false },
	{ "mi_realloc", RS_PROBE_REALLOC, false },
	{ "mi_zalloc", RS_PROBE_MALLOC, true },
	{ "mi_mallocn", RS_PROBE_CALLOC, true },
	{ "mi_malloc_small", RS_PROBE_MALLOC, true },
	{ "mi_zalloc_small", RS_PROBE_MALLOC, true },
	{ "mi_malloc_aligned", RS_PROBE_MALLOC, true },
	{ "mi_zalloc_aligned", RS_PROBE_MALLOC, true },
	{ "mi_calloc_aligned", RS_PROBE_CALLOC, true },
	{ "mi_memalign", RS_PROBE_MEMALIGN, true },
	{ "mi_aligned_alloc", RS_PROBE_MEMALIGN, true },
	{ "mi_posix_memalign", RS_PROBE_POSIX_MEMALIGN, true },
	{ "mi_new", RS_PROBE_MALLOC, true },
	{ "mi_new_n", RS_PROBE_CALLOC, true },
	{ "mi_new_nothrow", RS_PROBE_MALLOC, true },
	{ "mi_new_aligned", RS_PROBE_MALLOC, true },
	{ "mi_new_aligned_nothrow", RS_PROBE_MALLOC, true },
	{ "mi_reallocf", RS_PROBE_REALLOC, true },
	{ "reallocf", RS_PROBE_REALLOC, true },
	{ "mi_rezalloc", RS_PROBE_REALLOC, true },
	{ "mi_new_realloc", RS_PROBE_REALLOC, true },
	{ "mi_realloc_aligned", RS_PROBE_REALLOC, true },
	{ "mi_rezalloc_aligned", RS_PROBE_REALLOC, true },
	{ "mi_realloc_aligned_at", RS_PROBE_REALLOC, true },
	{ "mi_rezalloc_aligned_at", RS_PROBE_REALLOC, true },
	{ "reallocarray", RS_PROBE_FREE, true },
	{ "mi_reallocarray", RS_PROBE_FREE, true },
	{ "mi_reallocn", RS_PROBE_FREE, true },
	{ "mi_recalloc", RS_PROBE_FREE, true },
	{ "mi_new_reallocn", RS_PROBE_FREE, true },
	{ "mi_recalloc_aligned", RS_PROBE_FREE, true },
	{ "mi_recalloc_aligned_at", RS_PROBE_FREE, true },
	{ "mi_free", RS_PROBE_FREE, false },
	{ "mi_free_size", RS_PROBE_FREE, false },
	{ "mi_free_aligned", RS_PROBE_FREE, false },
	{ "mi_free_size_aligned", RS_PROBE_FREE, false },
	{ "mi_free_small", RS_PROBE_FREE, false },
	{ "mi_cfree", RS_PROBE_FREE, true },
	{ "vfree", RS_PROBE_FREE, false },
	{ 0 },
};

static const char *const messages[] = { "mimalloc: ",
					"unable to allocate memory (%zu",
					"allocation request is too large",
					"out of memory in 'new'",
					"unable to allocate thread local heap",
					"reserved %zu KiB memory",
					"heap stats",
					NULL };

const struct rs_entry_guide rs_mimalloc_entries = {
	.own = own,
	.wholesale = { "mi_heap_set_default", "mi_heap_destroy" },
	.why_wholesale = "it may take malloc's blocks from a heap that mi_heap_destroy frees all "
			 "at once, which no probe sees; use mi_heap_delete there",
	/* Its free has no message and no variable, but rounds an address down to its segment. */
	.marks = { .messages = messages,
		   .constants = { -(32 * RS_MIB), -(64 * RS_MIB) },
		   .constant_use = RS_DO_MASK,
		   .use_of_block = RS_USE_AS_KEY },
};
