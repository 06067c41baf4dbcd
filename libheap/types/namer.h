/* The one namer of blocks, with no record of their allocation (docs/guides/heap.md). */
#pragma once

#include "libheap/types/types.h"

/* Call it before a name is asked for. Those of reachable blocks take a pass over the heap, which
 * changes no other block's name. */
int rs_types_prepare(struct rs_types *types, bool reachable_too, struct rs_error *err);

/* Never NULL. Without `look`, it takes one if it has to guess. */
const struct rs_type *rs_type_of(struct rs_types *types, uint64_t start, uint64_t size,
				 const struct rs_look *look);
const struct rs_type *rs_type_of_block(struct rs_types *types, uint64_t start);

/* Writes the member at `offset`, such as "items[3].next"; or "". */
void rs_type_member(const struct rs_type *type, uint64_t offset, char *name, size_t size);
/* The same for a slot in a global variable. */
void rs_types_variable_member(const struct rs_types *types, uint64_t slot, char *name, size_t size);
