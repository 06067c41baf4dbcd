/* One run of rootscan on a workload, with what it cost. */
#pragma once

#include "bench/child.h"
#include "bench/samples.h"

enum {
	GIB_BLOCKS = 8000000, /* of a workload with a heap of 1 GiB */
	GIB_THREADS = 8,
	GIB_LEAKS = 1000,
};

struct costs {
	struct samples stall_us;
	struct samples answer_us;
	struct samples memory; /* the most that all anonymous memory and page tables grew */
	uint64_t resident;     /* of the target */
};

/* run_for_summary() of `rootscan COMMAND --snapshot SNAPSHOT`, which must use that kind. */
json_t *run_by_snapshot(const char *command, const char *pid_text, const char *snapshot,
			int status);

/* Adds the costs of such a run, which must find GIB_LEAKS. */
void scan(const struct workload *workload, const char *command, const char *snapshot,
	  struct costs *costs);
