/* The edges between blocks, stored: one sweep over the heap in order of address finds them all. */
#pragma once

#include "libheap/heap.h"

struct rs_pieces;

/* An edge is the rank of its target, and in links with kinds, one of these above that. */
enum rs_link_kind {
	RS_TO_START,
	RS_TO_INTERIOR,
	RS_LIKE_LEFTOVER, /* also to an interior, but only its slot says that it is an edge */
};

enum {
	RS_KIND_SHIFT = 30,
	RS_RANK_MASK = (1 << RS_KIND_SHIFT) - 1,
	RS_LINKS_SLACK = 4
};

/* Those of a block are edges[first[rank]] up to edges[first[rank + 1]], in the order of their
 * slots. None leads back to it, and a run of edges to one block may be stored as its strongest. */
struct rs_links {
	uint32_t *first; /* NULL if nothing is stored */
	uint32_t *edges; /* RS_LINKS_SLACK more may be read */
	/* By tile, if they have kinds: where a block may hold a pointer that marking does not
	 * follow. NULL stands for anywhere. */
	struct rs_pieces *suspects;
};

/* RS_ELIMIT if they would take more than `most_bytes`, or cannot be numbered. After a failure
 * nothing is stored. */
int rs_links_find(struct rs_links *links, const struct rs_heap *heap, bool with_kinds,
		  uint64_t most_bytes, size_t jobs, struct rs_error *err);
void rs_links_free(struct rs_links *links);

/* The failure of a heap with too many pointers. */
int rs_links_refuse(struct rs_error *err);
