/* How many entries a pile has where no type tells. */
#pragma once

#include "libheap/findings/piles.h"

/* `entry` is a limb of many nameless blocks. 0 if memory ran out. */
uint64_t rs_count_nameless_entries(const struct rs_inquiry *inquiry, const struct rs_piles *piles,
				   uint32_t entry);
