/* Which pages of a live process exist, in memory or in swap. Asking touches none of them. */
#pragma once

#include "libthread/space.h"

/* The ioctl of that name, which is newer than the headers that we build with. */
#define RS_PAGEMAP_SCAN 0xc0606610UL

enum rs_page_choice {
	RS_PAGES_ALL,
	RS_PAGES_WRITTEN /* of a private mapping of a file: those that are no longer the file's */
};

/* Appends to `pages`. */
int rs_pages_existing(const struct rs_space *space, struct rs_range range,
		      enum rs_page_choice choice, struct rs_ranges *pages, struct rs_error *err);

/* Whether the kernel skips what is empty, as it does from Linux 6.7. Before, asking about a
 * terabyte of reserved addresses takes a second. */
bool rs_pages_can_skip(const struct rs_space *space);

/* Whether there is any page that is not a file's, on such a kernel. */
bool rs_pages_any(const struct rs_space *space, struct rs_range range);

/* Appends the mappings that have some page, or those that have none. This walks all of the
 * process's page tables. */
int rs_pages_list_mappings(const struct rs_space *space, bool populated, struct rs_ranges *listed,
			   struct rs_error *err);

/* Sets `range` if this line of smaps begins a mapping. */
bool rs_pages_parse_heading(struct rs_cursor line, struct rs_range *range);
