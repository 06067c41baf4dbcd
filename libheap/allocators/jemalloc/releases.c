/* How jemalloc gives free memory back. */
#include "libheap/allocators/jemalloc/jemalloc.h"

static const struct rs_keeper keeper = {
	.name = "jemalloc",
	.unit = "slab",
	.apart = "from a pool, or with mallocx and MALLOCX_ARENA",
};

const struct rs_release rs_jemalloc_purge = {
	.keeper = &keeper,
	.why_not_yet =
		"By default, free pages decay over 10 s, but only while their arena is being used.",
	.advice = "Run with MALLOC_CONF=background_thread:true or dirty_decay_ms:0, or call "
		  "mallctl(\"arena.4096.purge\", ...), which purges all arenas.",
};

const struct rs_release rs_jemalloc_flush = {
	.keeper = &keeper,
	.why_not_yet = "Freed blocks in threads' caches keep these pages even from a purge.",
	.advice = "Let idle threads call mallctl(\"thread.tcache.flush\", ...), or run with "
		  "MALLOC_CONF=tcache:false.",
	.is_cached = true,
};
