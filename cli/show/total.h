/* Several processes as one: each report's heading, and the total that follows them all. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/phrase.h"
#include "rootscan.h"

/* The processes of one program that leak. */
struct leaker {
	char *program;
	char *command; /* of the one that leaks most */
	pid_t pid;     /* likewise */
	uint64_t most_bytes;
	uint64_t processes;
	uint64_t bytes;
	bool counts;
};

/* A zeroed one is empty. */
struct total {
	uint64_t processes; /* that have a summary */
	uint64_t pss_bytes;
	uint64_t unchecked; /* that have none */
	bool has_faults;    /* some process leaks, or is not checked in full */
	/* The rest is of those that count. */
	uint64_t counted;
	uint64_t leaking;
	uint64_t leaked_blocks;
	uint64_t leaked_bytes;
	bool incomplete;
	bool has_unchecked_heaps;
	bool has_suppressed;
	struct {
		RS_ARRAY_OF(struct leaker);
	} leakers;
};

/* Whether its leaks and gaps are the whole's. Shells and compilers leak by design. */
static inline bool process_counts(const struct rootscan_process *process)
{
	return !(process->flags & (ROOTSCAN_PROCESS_SYSTEM | ROOTSCAN_PROCESS_UNMATCHED));
}

/* `summary` is NULL if the process could not be checked. */
void total_add(struct total *total, const struct rootscan_process *process,
	       const struct rootscan_summary *summary);
void total_free(struct total *total);

struct phrase as_processes(uint64_t count); /* 1 process, 1,500 processes */
void show_process_heading(const struct rootscan_process *process);
/* `narrowed`: the user has chosen the programs. */
void show_total(struct total *total, bool narrowed);
void show_total_json(const struct total *total);
