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
	uint64_t max_memory;   /* the bound to set, or 0 */
};

/* run_for_summary() of `rootscan COMMAND --snapshot SNAPSHOT`, which must use that kind. A file
 * takes NULL for it. */
json_t *run_by_snapshot(const char *command, const char *target, const char *snapshot,
			uint64_t max_memory, int status);

/* Adds the costs of such a run, which must find GIB_LEAKS. */
void scan(const struct workload *workload, const char *command, const char *snapshot,
	  struct costs *costs);
/* Likewise of a recording of such a workload, which has no stall. */
void scan_file(const char *path, const char *command, struct costs *costs);
/* Likewise of a program that has no leaks, and does not tell its stall. */
void scan_leakless(const struct workload *workload, const char *command, struct costs *costs);
