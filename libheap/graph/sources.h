/* Where a heap's roots lie, beside registers: all memory that is neither an allocator's nor dead.
 */
#pragma once

#include "libheap/heap.h"

/* The values are those of enum rootscan_source. */
enum rs_source_kind {
	RS_SOURCE_REGISTER,
	RS_SOURCE_STACK,
	RS_SOURCE_TLS,
	RS_SOURCE_KEY,
	RS_SOURCE_GLOBAL,
	RS_SOURCE_MAPPING,
	RS_SOURCE_KERNEL = 10,
};

struct rs_source {
	struct rs_range range;
	enum rs_source_kind kind;
	pid_t tid; /* or 0 */
};

struct rs_source_list {
	RS_ARRAY_OF(struct rs_source);
};

struct rs_sources {
	struct rs_source_list list; /* sorted and disjoint */
	/* Blocks that are in use with no pointer to their start, such as a running fiber's stack.
	 */
	struct rs_addresses anchored;
	/* Those of which `list` has all that is live, so that their contents are not to be scanned:
	 * threads' stacks, dynamic TLS and tables of keys. */
	struct rs_addresses opaque;
	uint64_t unsplit_bytes; /* the pages of kind RS_SOURCE_MAPPING */
};

/* Notes what may hold roots but was not captured. Free the sources after a failure too. */
int rs_sources_find(struct rs_sources *sources, const struct rs_heap *heap, struct rs_notes *notes,
		    struct rs_error *err);
void rs_sources_free(struct rs_sources *sources);

/* The source that holds `slot`, or NULL. */
const struct rs_source *rs_sources_at(const struct rs_sources *sources, uint64_t slot);

/* The thread's registers that can keep a block alive. Gives how many there are. */
size_t rs_source_registers(const struct rs_heap *heap, const struct rs_thread *thread,
			   struct rs_register registers[RS_REGISTERS_MAX]);
