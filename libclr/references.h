/* Where the objects of a type have references: its GC descriptor. */
#pragma once

#include "arch/arch.h"
#include "libclr/types.h"

/* Where the elements of an array begin. The base size includes the word before the next object. */
static inline uint64_t rs_clr_elements_at(const struct rs_clr_type *type)
{
	return type->base_size - RS_WORD;
}

/* Fills empty `runs`, as a normal set, with offsets in an object, or in each element of an array.
 * False if they do not fit the type, which lies at `address`. */
bool rs_clr_list_references(struct rs_clr *clr, uint64_t address, const struct rs_clr_type *type,
			    struct rs_ranges *runs);
