/* The input edits words of an allocator's memory. Edits are relative, so that they mean the same
 * wherever the process was loaded. */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>

#include "libheap/runtimes/read.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/specimen.h"

/* A program of tests/targets/ with a small heap, and a variable for it, such as LD_PRELOAD. */
static const struct recipe {
	const char *target;
	const char *variable;
} recipes[] = {
	{ "freed_chunks", NULL },
	{ "freed_chunks", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0" },
	{ "static_stripped", NULL },
	{ "interior_pointers", "LD_PRELOAD=libmimalloc.so.2" },
	{ "tls_dlopen", NULL },
	{ "contents", NULL },
	{ "containers", NULL },
	{ "cycles", NULL },
	{ "freed_chunks", "LD_PRELOAD=libtcmalloc_minimal.so.4" },
	{ "freed_chunks", "LD_PRELOAD=libjemalloc.so.2" },
	{ "interior_pointers_musl", NULL },
	{ "interior_pointers",
	  "GLIBC_TUNABLES=glibc.malloc.mmap_threshold=0:glibc.malloc.top_pad=0" },
};

static struct specimen specimens[RS_COUNT(recipes)];

static void find_sites(struct specimen *specimen)
{
	RS_CLEANUP(rs_heap_free) struct rs_heap heap = { 0 };
	struct rs_error err;

	require(rs_heap_read(&heap, &specimen->subject, &err) == RS_OK);
	require(heap.unreadable.code == RS_OK && heap.blocks.count > 0);
	for (size_t i = 0; i < heap.claimed.count; i++)
		for (uint64_t at = heap.claimed.at[i].start; at < heap.claimed.at[i].end;
		     at += RS_WORD)
			if (rs_heap_word(&heap, at) != 0)
				require(rs_array_push(&specimen->sites, at));
	require(specimen->sites.count > 0);
}

void fuzz_prepare(void)
{
	char own[PATH_MAX] = "";
	char path[PATH_MAX];
	char plugin[PATH_MAX + 3];

	require(readlink("/proc/self/exe", own, sizeof own - 1) > 0);
	const char *folder = dirname(own);

	for (size_t i = 0; i < RS_COUNT(recipes); i++) {
		snprintf(path, sizeof path, "%s/../targets/%s", folder, recipes[i].target);
		snprintf(plugin, sizeof plugin, "%s.so", path);
		specimen_capture(&specimens[i], (const char *[]){ path, plugin, NULL },
				 recipes[i].variable);
		find_sites(&specimens[i]);
		specimen_add_seeds(i);
	}
}

void fuzz_one(const uint8_t *data, size_t size)
{
	specimen_check(specimens, RS_COUNT(specimens), data, size);
}
