/* What the parts of the sampler share: the probes, and what the kernel tells of each hit. */
#pragma once

#include "arch/arch.h"
#include "libthread/sampler/sampler.h"

/* Beside enum rs_probe_role: where an allocating call returns to. */
enum {
	RS_PROBE_RESULT = RS_PROBE_ROLES,
	RS_PROBE_STORED_RESULT /* of posix_memalign */
};

enum {
	RS_MOST_PROBES = 4096, /* that are known; few of them are ever open */
	RS_MOST_STACK_PAGES = 8
};

#define RS_NEVER UINT64_MAX

/* How much a process has run: by the clock, on CPUs, and of that for our probes. In nanoseconds. */
struct rs_lapse {
	double wall;
	double cpu;
	double cost;
};

struct rs_probe {
	unsigned role;
	uint64_t address; /* of the function's entry, or that a call returns to */
	size_t entry;     /* for a result: the probe that last saw a call from there */

	bool placed;
	bool refused; /* it cannot be */
	int file;     /* not owned */
	uint64_t offset;
	struct rs_landing landing;
	uint8_t covered; /* the byte under the breakpoint */

	bool open;
	int event;
	uint64_t since_ns; /* its hits are seen and count from then on; or RS_NEVER */

	double hit_ns;      /* what the trap costs */
	double recent_ns;   /* what it has cost since its load was updated, or would have if open */
	double measured_ns; /* for how long that has gone on */
	double load;        /* cost for each unit of time, as last known */
	struct rs_lapse exposure; /* for an entry: in which its calls were sampled */
	uint64_t calls;           /* for a result: of the wanted sizes, that returned there */
	uint64_t caught;          /* those whose stack and result were both seen */
};

struct rs_probes {
	struct rs_probe at[RS_MOST_PROBES]; /* the points that were asked for come first */
	size_t count;
};

static inline bool rs_probe_frees(const struct rs_probe *probe)
{
	return probe->role == RS_PROBE_FREE || probe->role == RS_PROBE_REALLOC;
}

static inline bool rs_probe_allocates(const struct rs_probe *probe)
{
	return probe->role < RS_PROBE_ROLES && probe->role != RS_PROBE_FREE;
}

static inline bool rs_probe_is_result(const struct rs_probe *probe)
{
	return probe->role >= RS_PROBE_ROLES;
}

/* Hits arrive in the order in which they happened, on whatever CPU. */
struct rs_hit {
	uint64_t time_ns;
	uint64_t probe; /* an index */
	uint64_t sp;
	uint64_t caller; /* the return address, at an allocating entry */
	uint64_t size;   /* likewise */
	uint64_t block;  /* that is about to be freed, or has been returned; or 0 */
	uint64_t slot;   /* where posix_memalign stores it */
	uint32_t tid;    /* as the host knows it */
	uint32_t took_ns;
};

/* Follows the hit of an allocating entry, if the size is wanted and there was room. */
struct rs_hit_stack {
	uint64_t kept[RS_KEPT_COUNT];
	uint8_t pages[]; /* from the stack pointer's on; zeroes for one that is not resident */
};
