/* How fast a process grows: the least-squares line through all scans, in constant memory. */
#pragma once

#include <stdbool.h>

#include "rootscan.h"

enum figure {
	FIGURE_RESIDENT,
	FIGURE_HEAP,
	FIGURE_LEAKED,
	FIGURE_COUNT
};

/* Sums of products are taken about the means, as raw ones would cancel out their precision. */
struct trend {
	uint64_t scans;
	double mean_hours;
	double hours_spread;
	double mean[FIGURE_COUNT];
	double joint_spread[FIGURE_COUNT];
};

uint64_t figure_bytes(const struct rootscan_summary *summary, enum figure figure);

void trend_add(struct trend *trend, uint64_t elapsed_us, const struct rootscan_summary *summary);
/* It takes two scans. */
bool trend_is_known(const struct trend *trend);
int64_t trend_bytes_per_hour(const struct trend *trend, enum figure figure);
