/* The heap of an image: the blocks that its allocators have handed out. */
#pragma once

#include "libheap/blocks.h"
#include "libscan/subject.h"

struct rs_addresses {
	RS_ARRAY_OF(uint64_t);
};

struct rs_heap {
	struct rs_subject *subject;
	const struct rs_mirror *mirror;
	char allocators[64]; /* their names, joined by "+"; "" if none was found */
	struct rs_blocks blocks;
	struct rs_ranges claimed;  /* all of the allocators' memory, which holds no root */
	struct rs_ranges metadata; /* the part of that which can never be a block */
	struct rs_ranges padded;   /* where blocks may begin with padding of unknown length */
	uint64_t cached_bytes;     /* freed, but kept in a cache for the next request */
	uint64_t header_bytes;     /* beside the blocks, and not in `metadata` */
	struct rs_addresses held;  /* blocks that an allocator is handing out or taking back */
	struct rs_notes notes;
	/* Where the heap makes no sense while a thread is at work on it, so that another capture is
	 * likely to do better; or 0. */
	uint64_t unsettled_at;
	char runtimes[64];          /* those with heaps of their own, such as "CPython"; or "" */
	struct rs_error unreadable; /* if its code is not 0: why there is no heap to speak of */
	struct rs_error *err;       /* while it is being read */
};

/* Reads the heap of an image of all memory. Fails only for lack of memory: an unknown allocator
 * is left in `unreadable`. Free the heap after a failure too. */
int rs_heap_read(struct rs_heap *heap, struct rs_subject *subject, struct rs_error *err);
void rs_heap_free(struct rs_heap *heap);

/* The aligned word at any address; 0 where the image has no page. */
static inline uint64_t rs_heap_word(const struct rs_heap *heap, uint64_t address)
{
	return rs_mirror_word(heap->mirror, address);
}
