/* Which pages of a live process exist, in memory or in swap. Asking touches none of them. */
#pragma once

#include "libthread/space.h"

/* The ioctl of that name, which is newer than the headers that we build with. */
#define RS_PAGEMAP_SCAN 0xc0606610UL

enum rs_page_choice {
	RS_PAGES_ALL,
	RS_PAGES_WRITTEN /* of a private mapping of a file: those that are no longer the file's */
};

enum rs_page_state {
	RS_PAGE_ABSENT,
	RS_PAGE_RESIDENT,      /* the process's alone, or a file's */
	RS_PAGE_COPY_ON_WRITE, /* shared by a fork or by KSM; or the zero page */
	RS_PAGE_SWAPPED,       /* before Linux 6.15, a guard too */
	RS_PAGE_GUARD
};

enum {
	RS_PAGES_AT_ONCE = 512
};

/* Of the first pages that `range` touches. Gives how many, or 0 if the process is gone. */
size_t rs_pages_states(const struct rs_space *space, struct rs_range range,
		       enum rs_page_state states[RS_PAGES_AT_ONCE]);

/* Whether the page is in a guard region (.assume.lost-is-empty). These two do read a page that is
 * in swap; the second looks from the top down, and no further than it must. */
bool rs_pages_is_guard(const struct rs_space *space, uint64_t address, enum rs_page_state state);
bool rs_pages_hold_guard(const struct rs_space *space, struct rs_range range);

/* Appends to `pages`. */
int rs_pages_existing(const struct rs_space *space, struct rs_range range,
		      enum rs_page_choice choice, struct rs_ranges *pages, struct rs_error *err);

/* Whether that may take a guard for a page in swap. */
bool rs_pages_may_list_guards(const struct rs_space *space);

/* Whether the kernel skips what is empty, as it does from Linux 6.7. Before, asking about a
 * terabyte of reserved addresses takes a second. */
bool rs_pages_can_skip(const struct rs_space *space);

/* Whether there is any page that is not a file's, on such a kernel. */
bool rs_pages_any(const struct rs_space *space, struct rs_range range);

enum rs_mapping_choice {
	RS_MAPPINGS_EMPTY,
	RS_MAPPINGS_POPULATED,
	/* Those with transparent huge pages, and with pages that another process has too. The page
	 * map may call all of a huge page the process's own when only its first part is. */
	RS_MAPPINGS_SHARED_AND_HUGE
};

/* Appends to `listed`. This walks all of the process's page tables. */
int rs_pages_list_mappings(const struct rs_space *space, enum rs_mapping_choice choice,
			   struct rs_ranges *listed, struct rs_error *err);

/* The same, a line of smaps at a time. Set the first two, and leave the rest zero. */
struct rs_mapping_listing {
	enum rs_mapping_choice choice;
	struct rs_ranges *listed;
	struct rs_range range;
	unsigned has;
};

/* `context` is such a listing. */
int rs_pages_list_if_chosen(void *context, struct rs_cursor line, struct rs_error *err);

/* Sets `range` if this line of smaps begins a mapping. */
bool rs_pages_parse_heading(struct rs_cursor line, struct rs_range *range);
