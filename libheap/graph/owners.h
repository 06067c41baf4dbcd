/* The roots of a heap, gathered into owners that a programmer would name: a variable, a thread's
 * stack, a mapping. */
#pragma once

#include "libheap/graph/verdicts.h"

/* Owners of an earlier tier are more likely to mean it: a stack is full of passing copies. */
enum rs_tier {
	RS_TIER_VARIABLE,
	RS_TIER_THREAD,
	RS_TIER_MAPPING,
	RS_TIER_HELD, /* kept by the allocator or the C library with no pointer to show */
	RS_TIER_LEAKED,
};

struct rs_owned {
	uint64_t start; /* of the block */
	uint64_t value;
	uint64_t slot; /* 0 in a register, or if there is no pointer */
};

struct rs_owner {
	enum rs_tier tier;
	enum rs_source_kind source;
	pid_t tid;
	const struct rs_module *module; /* of a global */
	uint64_t address;               /* of a global or a mapping */
	char *name;
	size_t first; /* its pointers in `owned` */
	size_t count;
};

struct rs_owners {
	RS_ARRAY_OF(struct rs_owner); /* by tier */
	struct {
		RS_ARRAY_OF(struct rs_owned);
	} owned;
};

/* Free the owners after a failure too. */
int rs_owners_find(struct rs_owners *owners, const struct rs_heap *heap,
		   const struct rs_sources *sources, const struct rs_verdicts *verdicts,
		   struct rs_error *err);
void rs_owners_free(struct rs_owners *owners);
