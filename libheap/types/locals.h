/* Local variables and parameters as owners. */
#pragma once

#include "libheap/graph/owners.h"
#include "libheap/types/scopes.h"

/* Gives the pointers of each thread's stack and registers to its variables, or else to the
 * functions whose frames hold them, and settles the owners. Call it before types are carried. */
int rs_locals_find(struct rs_owners *owners, struct rs_types *types, struct rs_error *err);

struct rs_local {
	struct rs_scoped variable;
	struct rs_range range; /* empty if there is none */
	pid_t tid;
};

/* The variable that lies whole on a thread's stack, and holds that address. */
int rs_local_at(struct rs_local *local, struct rs_types *types, uint64_t address,
		struct rs_error *err);

/* The local of that thread which holds `value`, with its member, or else "a local of FUNCTION" or
 * "stack of THREAD". Allocated; NULL if memory ran out. */
char *rs_local_holding(struct rs_types *types, const struct rs_thread *thread, uint64_t value);
