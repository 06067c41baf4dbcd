/* Reads a streamed image's pages from its store, through a cache of a fixed size. It only copies
 * out, so nothing points into the cache, and any thread may read at any time. */
#pragma once

#include "libimage/memory.h"
#include "libimage/store.h"

/* The present extents of `memory` that have no bytes are the store's. The cache takes `cache_size`
 * bytes, or what a few of the store's grains need. NULL if memory ran out. */
struct rs_pager *rs_pager_open(const struct rs_memory *memory, struct rs_store *store,
			       uint64_t cache_size);
void rs_pager_close(struct rs_pager *pager);

/* Whether the tile that holds `address` has a page in the store. Any word may be given. */
bool rs_pager_has_tile(const struct rs_pager *pager, uint64_t address);

/* Within such tiles. What is not present reads as zeroes, and so does all after a failure. */
void rs_pager_read(struct rs_pager *pager, uint64_t address, void *into, size_t length);

/* The word at an aligned address; 0 outside such tiles. */
uint64_t rs_pager_word(struct rs_pager *pager, uint64_t address);

/* Whether the store has ever failed. */
bool rs_pager_failed(const struct rs_pager *pager);
