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
	uint64_t top; /* the most groups to show of each state */
	struct group_tally leaked;
	struct group_tally possible;
};

/* For struct question, with a struct leaks_view. */
void show_leaks(const struct rootscan_record *record, void *view);
