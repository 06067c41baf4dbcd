/* What forked processes had lost when they were born: their parents' leaks, and the blocks of the
 * threads that a fork leaves behind. Nothing can free those, so their addresses stay theirs. */
#pragma once

#include "base/array.h"
#include "rootscan.h"

struct inheritance {
	pid_t pid;
	struct {
		RS_ARRAY_OF(uint64_t);
	} addresses;
};

struct inheritances {
	RS_ARRAY_OF(struct inheritance);
};

/* Asks the client's image, which is of that process's birth. Whatever fails excuses nothing. */
void inherited_learn(struct inheritances *all, struct rootscan_client *client, pid_t pid);

/* Removes that of a process, which may be empty. The caller frees its addresses. */
struct inheritance inherited_take(struct inheritances *all, pid_t pid);

void inherited_free(struct inheritances *all);
