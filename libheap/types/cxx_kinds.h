/* The kinds of C++'s standard libraries: libstdc++, and libc++ with its stable ABI. What they
 * assume of each is in docs/internals/types.md. */
#pragma once

#include "libheap/types/walk.h"

extern const struct rs_kind rs_cxx_sequences[];
extern const struct rs_kind rs_cxx_linked[];
extern const struct rs_kind rs_cxx_wrappers[];

/* Keeps where the member lies in `numbers[0]`; without a name, that is 0. False if the layout has
 * not `size` bytes from there on. */
static inline bool rs_cxx_anchor(struct rs_layout_of_type *layout, const char *member,
				 uint64_t size)
{
	layout->numbers[0] = 0;
	return (!member || rs_layout_find(layout, member, &layout->numbers[0])) &&
	       layout->numbers[0] + size <= layout->size;
}
