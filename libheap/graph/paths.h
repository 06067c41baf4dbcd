/* The shortest path from an owner to a block. */
#pragma once

#include "libheap/graph/graph.h"

struct rs_path_query {
	bool (*is_goal)(void *context, uint32_t rank);
	void *context;
	bool by_tier; /* a path from an earlier tier wins, however long */
};

struct rs_path {
	RS_ARRAY_OF(uint32_t); /* ranks, the goal first; empty if no block is one */
	uint32_t owner;
};

/* A path from a real root always wins over one with a weak edge, and that over one from a leak's
 * head. */
int rs_path_find(struct rs_path *path, const struct rs_digraph *graph,
		 const struct rs_owners *owners, const struct rs_path_query *query,
		 struct rs_error *err);

/* `nearest` is a zeroed table by node. For each block that the search meets before `query` ends
 * it, it gets the index, plus one, of the nearest owner of the earliest tier. `before`, unless it
 * is NULL, gets the node that led there. */
int rs_path_find_owners(uint32_t *nearest, uint32_t *before, const struct rs_digraph *graph,
			const struct rs_owners *owners, const struct rs_path_query *query,
			struct rs_error *err);
