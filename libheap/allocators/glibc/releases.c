/* How glibc gives free memory back. */
#include "libheap/allocators/glibc/glibc.h"

static const struct rs_keeper keeper = {
	.name = "glibc",
	.unit = "page",
	.margin = FREE_CHUNK_MARGIN,
	.apart = "from a pool or one array, or with an allocator that keeps sizes apart, such as "
		 "jemalloc",
};

const struct rs_release rs_glibc_trim = {
	.keeper = &keeper,
	.why_not_yet =
		"free gives back only the end of an arena, and only above the trim threshold.",
	.advice = "Call malloc_trim(0) after a burst of work, or now and then. With many threads, "
		  "MALLOC_ARENA_MAX=2 lets them reuse each other's free memory.",
};

const struct rs_release rs_glibc_shrink = {
	.keeper = &keeper,
	.why_not_yet = "It lies at the ends of threads' arenas, which malloc_trim does not reach.",
	.advice = "Let free shrink them: run with MALLOC_TRIM_THRESHOLD_=131072 and "
		  "GLIBC_TUNABLES=glibc.malloc.mxfast=0, or set M_TRIM_THRESHOLD and M_MXFAST with "
		  "mallopt.",
};

const struct rs_release rs_glibc_uncache = {
	.keeper = &keeper,
	.why_not_yet = "Freed blocks in threads' caches keep these pages even from malloc_trim.",
	.advice = "Run with GLIBC_TUNABLES=glibc.malloc.tcache_count=0 or fewer threads, and call "
		  "malloc_trim(0).",
	.is_cached = true,
};
