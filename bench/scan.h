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
	struct samples
		memory;    /* the most that the machine's anonymous memory and page tables grew */
	uint64_t resident; /* of the target */
};

/* Runs `rootscan COMMAND --snapshot SNAPSHOT`, which must use that kind and find GIB_LEAKS. */
void scan(const struct workload *workload, const char *command, const char *snapshot,
	  struct costs *costs);
