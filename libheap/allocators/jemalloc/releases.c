/* How jemalloc gives free memory back. */
#include "libheap/allocators/jemalloc/jemalloc.h"

static const struct rs_keeper keeper = {
	.name = "jemalloc",
	.unit = "slab",
	.apart = "Allocate these long-lived blocks apart from short-lived ones of their size, as from "
		 "a pool or with mallocx and MALLOCX_ARENA; or copy them to new blocks after a burst.",
};

const struct rs_release rs_jemalloc_purge = {
	&keeper,
	"By default, free pages decay over 10 s, but only while their arena is being used.",
	"Run with MALLOC_CONF=background_thread:true or dirty_decay_ms:0, or call "
	"mallctl(\"arena.4096.purge\", ...), which purges all arenas.",
};

const struct rs_release rs_jemalloc_flush = {
	&keeper,
	"Freed blocks in threads' caches keep these pages even from a purge.",
	"Let idle threads call mallctl(\"thread.tcache.flush\", ...), or run with "
	"MALLOC_CONF=tcache:false.",
};
