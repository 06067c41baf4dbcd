/* The one namer of blocks, with no record of their allocation (docs/internals/types.md). */
#pragma once

#include "libheap/types/types.h"

/* Roots of types beside the globals, to be added before the reachable blocks are prepared. The
 * layout is from rs_layout_of(), and may be NULL. */
void rs_types_add_variable(struct rs_types *types, struct rs_layout_of_type *layout,
			   struct rs_range range);
/* The same for a word that lies in no memory, such as a register's, at `offset` in its variable. */
void rs_types_add_value(struct rs_types *types, struct rs_layout_of_type *layout, uint64_t offset,
			uint64_t value);

/* Call it before a name is asked for. Those of reachable blocks take a pass over the heap, which
 * changes no lost block's name, and finds `types->stale`. */
int rs_types_prepare(struct rs_types *types, bool reachable_too, struct rs_error *err);

/* Never NULL. rs_link_by_id() is the way back; there are `types->links.count` ids so far. */
const struct rs_link *rs_link_of(struct rs_types *types, uint64_t start, uint64_t size);
/* The same in a pass over the heap. */
const struct rs_link *rs_link_of_next(struct rs_types *types, struct rs_onlooker *onlooker,
				      uint32_t rank, uint64_t start, uint64_t size);

/* Never NULL. Without `look`, it takes one if it has to guess. */
const struct rs_type *rs_type_of(struct rs_types *types, uint64_t start, uint64_t size,
				 const struct rs_look *look);
const struct rs_type *rs_type_of_block(struct rs_types *types, uint64_t start);

/* Writes the member at `offset`, such as "items[3].next"; or "". */
void rs_type_member(const struct rs_type *type, uint64_t offset, char *name, size_t size);
/* The same for a slot in a variable. */
void rs_types_variable_member(const struct rs_types *types, uint64_t slot, char *name, size_t size);
