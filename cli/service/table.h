/* A service's processes and their total, with which its report opens. */
#pragma once

#include "cli/service/members.h"

struct service_sums {
	uint64_t checked;
	uint64_t leaking;
	uint64_t ended;
	uint64_t unchecked;   /* of those that run */
	uint64_t unknown_pss; /* likewise; they count with their RSS, if that is known */
	uint64_t rss_bytes;
	/* Its resident bytes count shared pages once, and its pause is the longest. */
	struct rootscan_summary figures;
};

struct service_sums service_sum(const struct members *members);
/* The largest come first, and at most `most_rows` of them. */
void show_service_table(const char *name, const struct members *members, uint64_t most_rows);
