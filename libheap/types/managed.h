/* The links of a runtime's objects, and of the blocks that they point to. */
#pragma once

#include "libheap/types/naming.h"

/* Fills `ids` for the blocks that are reachable or possible, or else for those not reachable. */
void rs_managed_assign(struct rs_types *types, uint32_t *ids, bool reachable);

/* The object in the block, or 0. */
uint64_t rs_managed_object(struct rs_types *types, uint64_t start);
/* Its type, or NULL. */
const struct rs_type *rs_managed_type(struct rs_types *types, uint64_t start);

/* The block that this one is a part of, or else itself. */
uint64_t rs_managed_whole(const struct rs_types *types, uint64_t start);

/* The member of the object in block `holder` that leads to block `target`; false if none does. It
 * looks at no more than `*budget` members, and takes those off. */
bool rs_managed_member(struct rs_types *types, uint64_t holder, uint64_t target, uint64_t *budget,
		       struct rs_object_member *member);
