/* The one list of a heap's roots: all memory that is neither an allocator's nor dead, and the words
 * that lie in no memory. */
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

/* A register's value; or with no thread, a block that is in use with no pointer to its start, such
 * as a running fiber's stack or one that an allocator is moving. */
struct rs_source_word {
	uint64_t value;
	pid_t tid;
};

struct rs_sources {
	struct rs_source_list list; /* sorted and disjoint */
	struct {
		RS_ARRAY_OF(struct rs_source_word);
	} words;                /* in the order of the image's threads, and then those of none */
	uint64_t unsplit_bytes; /* the pages of kind RS_SOURCE_MAPPING */
};

/* Sets the heap's opaque blocks, and notes what may hold roots but was not captured. Free the
 * sources after a failure too. */
int rs_sources_find(struct rs_sources *sources, struct rs_heap *heap, struct rs_error *err);
void rs_sources_free(struct rs_sources *sources);

/* The source that holds `slot`, or NULL. */
const struct rs_source *rs_sources_at(const struct rs_sources *sources, uint64_t slot);
