/* The outcome of `rootscan diff`, and the two ways to show it. */
#pragma once

#include "cli/commands/diff/leaks.h"
#include "cli/show/growth/report.h"

/* One way to split the heap. */
struct ranking {
	const char *by; /* a noun */
	struct changes changes;
	bool whole; /* short enough to show whatever --top says */
};

struct diff_report {
	const struct side *old;
	const struct side *new;
	struct notes warnings; /* about the comparison itself */
	struct causes causes;
	const struct ranking *rankings;
	size_t ranking_count;
	struct new_leaks leaks;
	bool complete;
};

void diff_show_text(const struct diff_report *report, uint64_t top);
void diff_show_json(const struct diff_report *report);
