/* The member that leads to a block, for when the block has its link from another holder: types may
 * have come to it from a cursor first. Each gives a step as a link has it, or NULL if it cannot
 * tell.
 */
#pragma once

#include "libheap/graph/paths.h"
#include "libheap/types/types.h"

/* The blocks are given by rank. `budget` is as for rs_managed_member(). */
const char *rs_step_from_block(struct rs_types *types, uint32_t holder, uint32_t block,
			       uint64_t *budget);
const char *rs_step_from_owner(struct rs_types *types, const struct rs_owners *owners,
			       uint32_t owner, uint32_t block);

/* Writes the member of its variable that holds the pointer, such as "items[3].next"; or "". */
void rs_owned_member(const struct rs_types *types, const struct rs_owners *owners,
		     const struct rs_owned *owned, char *name, size_t size);

/* If the path leads through a runtime's objects, writes it as an expression, with indexes, and with
 * `contents` keys: "CACHE['a'].lines[2]". */
bool rs_path_spell(struct rs_types *types, const struct rs_owners *owners,
		   const struct rs_path *path, bool contents, char *text, size_t size);
/* The same for the path from the foremost owner to a block. */
bool rs_block_spell(struct rs_types *types, const struct rs_digraph *graph,
		    const struct rs_owners *owners, uint32_t rank, bool contents, char *text,
		    size_t size);
