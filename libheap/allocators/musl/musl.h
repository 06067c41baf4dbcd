/* mallocng, the allocator of musl 1.2.1 and later. A group is a row of up to 32 equal slots. It has
 * a mapping of its own, a slot of a larger group, or space that the loader had to spare. Its record
 * lies apart from it, in a page of records, and tells which slots are free. */
#pragma once

#include "libheap/allocators/allocator.h"

#define UNIT UINT64_C(16) /* sizes and offsets count these; a group's header is one */

/* struct malloc_context */
#define CONTEXT_STARTED_AT UINT64_C(8)
#define CONTEXT_FIRST_AREA_AT UINT64_C(56)
#define CONTEXT_LAST_AREA_AT UINT64_C(64)
#define CONTEXT_ACTIVE_AT UINT64_C(80)
#define CONTEXT_SIZE UINT64_C(928)

/* struct meta_area, a page that begins with the context's secret */
#define AREA_NEXT_AT UINT64_C(8)
#define AREA_COUNT_AT UINT64_C(16)
#define AREA_RECORDS_AT UINT64_C(24)

/* struct meta */
#define RECORD_GROUP_AT UINT64_C(16)
#define RECORD_MASKS_AT UINT64_C(24)
#define RECORD_SHAPE_AT UINT64_C(32)
#define RECORD_SIZE UINT64_C(40)
#define RECORDS_PER_AREA ((RS_PAGE - AREA_RECORDS_AT) / RECORD_SIZE)

struct musl {
	struct rs_heap *heap;
	uint64_t context;
	uint64_t first_area;
	struct rs_range loader_data;    /* empty in a static program */
	bool busy;                      /* a thread may be inside the allocator */
	struct rs_addresses busy_words; /* sorted */
	bool first_thread_gone;
};

/* Adds the blocks of the group that the record at `record` describes, if it is in use. */
int rs_musl_read_group(const struct musl *musl, uint64_t record);

/* entries.c */
extern const struct rs_entry_guide rs_musl_entries;
