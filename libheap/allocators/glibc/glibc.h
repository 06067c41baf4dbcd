/* glibc's malloc from 2.28 on, as malloc/malloc.c and malloc/arena.c lay it out on x86-64. */
#pragma once

#include "libheap/allocators/allocator.h"

/* A chunk begins with prev_size and size. The block follows, and reaches over the next chunk's
 * prev_size. A free chunk has its links where the block would be. */
#define CHUNK_SIZE_AT UINT64_C(8)
#define CHUNK_HEADER UINT64_C(16)
#define CHUNK_FORWARD_AT UINT64_C(16)
#define CHUNK_BACKWARD_AT UINT64_C(24)
#define CHUNK_LEAST UINT64_C(32)
/* A trim leaves the header and the four links of a free chunk, which end so far behind a block. */
#define FREE_CHUNK_MARGIN UINT64_C(40)

enum chunk_flag {
	PREV_INUSE = 1,
	IS_MMAPPED = 2,
	NON_MAIN_ARENA = 4,
	CHUNK_FLAGS = 7
};

enum {
	BINS = 127,
	FASTBINS = 10
};

/* Offsets in struct malloc_state from its member `top`. Before that lie the lock and the flags,
 * and until 2.42 the fastbins. */
#define ARENA_BINS_AT UINT64_C(16)
#define ARENA_NEXT_AT (ARENA_BINS_AT + BINS * UINT64_C(16) + 16)
#define ARENA_SYSTEM_MEMORY_AT (ARENA_NEXT_AT + 24)
#define ARENA_END_AT (ARENA_SYSTEM_MEMORY_AT + 16)
#define ARENA_HEAD_WITH_FASTBINS UINT64_C(96)
#define ARENA_HEAD_WITHOUT UINT64_C(8)

struct arena {
	uint64_t address;
	uint64_t top_at; /* the address of its member `top` */
	bool locked;
	bool whole;           /* all its chunks were walked */
	uint64_t free_chunks; /* among those */
};

/* One copy of the library. dlmopen gives a process several. */
struct glibc {
	struct rs_heap *heap;
	const struct rs_module *module;
	struct {
		RS_ARRAY_OF(struct arena); /* the main one first */
	} arenas;
	uint64_t first_break; /* mp_.sbrk_base, or 0 */
	bool counts_known;    /* mp_ was found, and with it these two: */
	uint64_t mapped_chunks;
	uint64_t mapped_bytes;
	bool alone; /* the program has one thread */
	bool busy;  /* a thread may be inside it */
	struct rs_addresses busy_words;
};

static inline uint64_t chunk_size(const struct rs_heap *heap, uint64_t chunk)
{
	return rs_heap_word(heap, chunk + CHUNK_SIZE_AT) & ~(uint64_t)CHUNK_FLAGS;
}

/* releases.c: for most free pages; the tops of other arenas than the main one; threads' caches. */
extern const struct rs_release rs_glibc_trim, rs_glibc_shrink, rs_glibc_uncache;

/* Functions that give int give a negative status only for lack of memory. */

/* state.c: gives 1 and fills in the arenas and counts, if `glibc->module` has a main arena. */
int rs_glibc_find_state(struct glibc *glibc);

/* state.c: whether `module` has a main arena that no call has set up yet. */
bool rs_glibc_is_unused(const struct rs_heap *heap, const struct rs_module *module);

/* arenas.c: adds every chunk that looks in use. */
int rs_glibc_walk_arenas(struct glibc *glibc);

/* arenas.c: makes tracts of what lies behind the last blocks of those other arenas. */
int rs_glibc_add_tops(struct glibc *glibc);

/* mapped.c: adds the chunks that have mappings of their own, which belong to no copy's arena. */
int rs_glibc_find_mapped(struct glibc *copies, size_t count);

/* caches.c: takes away the chunks in thread caches and fastbins, checks the bins, and holds what
 * busy threads are moving. */
int rs_glibc_read_caches(struct glibc *glibc);

/* entries.c */
extern const struct rs_entry_guide rs_glibc_entries;
