/* Bringing memory into the cache ahead of its use. */
#pragma once

#include <stdint.h>

/* For a tight loop over many scattered addresses, which must be valid. A processor overlaps these
 * loads, while it drops prefetches that come dozens in a row. */
static inline void rs_touch(const void *address)
{
	(void)*(const volatile uint8_t *)address;
}
