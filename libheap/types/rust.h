/* What the files about Rust share (docs/internals/types.md). */
#pragma once

#include "libheap/types/walk.h"

/* The blocks behind an Arc and an Rc, which begin with the strong count and the weak one. */
#define RS_RUST_COUNTED "alloc::sync::ArcInner<", "alloc::rc::RcInner<", "alloc::rc::RcBox<"

/* The first must come before the others. */
extern const struct rs_kind rs_rust_value_kinds[];
extern const struct rs_kind rs_rust_pointer_kinds[];
extern const struct rs_kind rs_rust_collection_kinds[];

/* These two serve to name the member at an offset. Layouts may be NULL; a length of 0 is any. */
void rs_rust_add_content(struct rs_types *types, struct rs_layout_of_type *layout, uint64_t offset,
			 struct rs_layout_of_type *content);
struct rs_layout_of_type *rs_rust_array(struct rs_types *types, struct rs_layout_of_type *element,
					uint64_t length);

/* The variant that the enum at `address` holds. NULL if it has none, or is no enum with pointers.
 */
const struct rs_member *rs_rust_variant(const struct rs_walk *walk,
					const struct rs_layout_of_type *layout, uint64_t address);
/* Whether a OnceLock or a channel's slot has its value. */
bool rs_rust_is_full(const struct rs_walk *walk, const struct rs_layout_of_type *layout,
		     uint64_t address);

/* A guess at the Arc or Rc whose block this is, or NULL. */
const struct rs_type *rs_rust_guess_counted(const struct rs_walk *walk, struct rs_range block);
