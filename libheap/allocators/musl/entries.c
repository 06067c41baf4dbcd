/* The entry points of musl's malloc. */
#include "libheap/allocators/entries/entries.h"
#include "libheap/allocators/musl/musl.h"

#define MMAP_THRESHOLD 131052 /* from which a block gets a mapping of its own */

const struct rs_entry_guide rs_musl_entries = { .marks = { .constants = { MMAP_THRESHOLD - 1,
									  MMAP_THRESHOLD },
							   .constant_use = RS_DO_COMPARE,
							   .use_of_block = RS_USE_OF_HEADER } };
