/* The text of `heap` and `leaks` for a service. */
#pragma once

#include "cli/service/merged.h"

/* The first of several processes' notes with one code. */
struct remark {
	struct rootscan_note note;
	const struct member *member; /* NULL if it is of the whole */
	const struct member *last;
	uint64_t processes;
};

struct service_report {
	const char *name;
	bool is_audit;
	uint64_t top; /* 0 for the default */
	struct members members;
	struct merger merger; /* sorted */
	struct {
		RS_ARRAY_OF(struct remark);
	} remarks;
};

void show_service(const struct service_report *report);
