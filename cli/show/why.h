/* The report of `rootscan why`: text for people, or a graph for Graphviz. */
#pragma once

#include "cli/show/audit.h"
#include "cli/show/why_hops.h"

struct why_view {
	bool referrers;
	bool dot;
	uint64_t top; /* the most referrers to show; 0 for the default */

	struct hops hops; /* the path; or the block and then its referrers */
	uint64_t left_out;
	struct audit rest; /* for its notes */
};

/* For struct question, with a struct why_view. */
void show_why(const struct rootscan_record *record, void *view);
