/* What a reader of one allocator implements, and what it is given to do so. Everything that it
 * reads is untrusted: bound every loop, and report what makes no sense. */
#pragma once

#include "libheap/heap.h"

struct rs_entry_guide;

struct rs_allocator {
	const char *name;
	/* Adds the blocks of every instance in the process. Gives 1 if there is one, 0 if not, or a
	 * negative status with `heap->err` set. */
	int (*read)(struct rs_heap *heap);
	const struct rs_entry_guide *entries;
	/* For the pages that it claims and puts in no tract; NULL if it has none that are free. */
	const struct rs_release *release;
	/* These are optional. A module is known to hold it by the symbol, or by text that a
	 * stripped static build still has. */
	const char *symbol;
	const char *text;
	/* For a C library's own, when no reader has found a heap: if the process runs on that
	 * library, says why in `heap` and gives true. Either module may be NULL. */
	bool (*explain_absence)(struct rs_heap *heap, const struct rs_module *libc,
				const struct rs_module *program);
};

/* These give RS_OK, or a negative status with `heap->err` set. */

/* Memory that blocks are cut from, free parts and headers included. */
int rs_heap_claim(struct rs_heap *heap, struct rs_range range);
/* The allocator's own state, wherever it lies. Its pointers keep no block alive. */
int rs_heap_claim_metadata(struct rs_heap *heap, struct rs_range range);
/* Claimed memory that is given back only whole, or in a way of its own. */
int rs_heap_add_tract(struct rs_heap *heap, struct rs_range range, uint64_t unit,
		      const struct rs_release *release);
/* A block in use, or one that only seems so until rs_heap_cached() is told. An overlap with
 * another block is reported as a fault. Both numbers are multiples of 8. */
int rs_heap_add(struct rs_heap *heap, uint64_t start, uint64_t usable_size);
/* A block in `range` may have been handed out rounded up to an alignment that nothing records. A
 * pointer to any such address counts as one to its start. */
int rs_heap_allow_padding(struct rs_heap *heap, struct rs_range range);
/* Keeps the block at `start`, if there is one in the end, from being taken for a leak. */
int rs_heap_hold(struct rs_heap *heap, uint64_t start);
/* The same for every claimed block of one of these sizes, when a cache of such is damaged. */
int rs_heap_hold_sizes(struct rs_heap *heap, const uint64_t *sizes, size_t count);

/* The block at `start` is in a cache or on a free list. Gives its size, or 0 if there is no such
 * block; so a list that loops ends when it comes round. */
uint64_t rs_heap_cached(struct rs_heap *heap, uint64_t start);

/* Takes back the blocks that start in `range`, which could not be read to its end. Left unclaimed,
 * it is scanned as roots, and so causes no false leak. */
void rs_heap_forget(struct rs_heap *heap, struct rs_range range);

/* The metadata at `address` makes no sense: `what` says how, as in "a chunk's size is 0x41".
 * With `busy`, a thread may be in the middle of changing it, and another capture is tried. */
void rs_heap_fault(struct rs_heap *heap, uint64_t address, bool busy, const char *what, ...)
	__attribute__((format(printf, 4, 5)));

/* Whether all of `range` is mapped. */
bool rs_heap_is_mapped(const struct rs_heap *heap, struct rs_range range);
