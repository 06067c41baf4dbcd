/* The calls that allocated each watched block of a heap, with names and lines. */
#pragma once

#include "libheap/types/types.h"
#include "protocol/rootscan.h"

struct rs_backtraces;

/* Joins the image's births with the blocks of `types->heap`, and unwinds them. Only the heap and
 * the DWARF of `types` are used, so it need not be prepared. It must outlive the result. */
int rs_backtraces_open(struct rs_types *types, struct rs_backtraces **backtraces,
		       struct rs_error *err);
void rs_backtraces_close(struct rs_backtraces *backtraces);

/* The birth of the block that starts there; NULL if it was not seen. */
const struct rs_birth *rs_backtraces_birth(const struct rs_backtraces *backtraces, uint64_t start);

/* From 1, and the same for births with the same calls; 0 for NULL. */
uint32_t rs_backtraces_id(const struct rs_backtraces *backtraces, const struct rs_birth *birth);

/* Empty for the id 0; NULL if memory ran out. It lasts until the next call. */
const struct rootscan_backtrace *rs_backtraces_get(struct rs_backtraces *backtraces, uint32_t id);

/* Whether a call that is to blame was seen, and not only libraries and wrappers. */
bool rs_backtraces_has_culprit(struct rs_backtraces *backtraces, uint32_t id);

/* Orders them by their calls from the innermost on, so each follows those that it extends. */
int rs_backtraces_compare(const struct rs_backtraces *backtraces, uint32_t a, uint32_t b);
/* Whether `id` is cut, has a culprit, and `other` begins with all of its calls. */
bool rs_backtraces_may_be(struct rs_backtraces *backtraces, uint32_t id, uint32_t other);
