/* The report on leaks, as text for people. */
#pragma once

#include "cli/show/text.h"

/* The groups of one state. */
struct group_tally {
	uint64_t shown;
	uint64_t left_out;
	uint64_t left_out_blocks;
	uint64_t left_out_bytes;
};

struct leaks_view {
	struct text_view text;
	bool children_unchecked;
	uint64_t top;   /* the most groups to show of each state */
	uint64_t depth; /* the most calls to show of a stack */
	struct group_tally leaked;
	struct group_tally possible;
	bool runs_on; /* the process, if it is live */
	/* The largest leak among an allocator's blocks, or 0. */
	uint32_t blamable_id;
	uint64_t blamable_size;
};

/* For struct question, with a struct leaks_view. */
void show_leaks(const struct rootscan_record *record, void *view);
