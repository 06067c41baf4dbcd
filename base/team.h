/* Work on several threads at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
	RS_TEAM_MOST = 64
};

/* `wanted` within our limit; if it is 0, the CPUs that we may run on, up to where more threads stop
 * helping with memory. */
size_t rs_team_size(size_t wanted);

/* Runs `work` on up to `size` threads, and returns when all have. Member 0 is the caller's thread.
 * Others may fail to start, so members must share out the work as they go. */
void rs_team_run(size_t size, void (*work)(void *context, size_t member), void *context);

/* A team of two, whose second member is a thread that would otherwise wait. If that is late, the
 * caller does the work of member 1 after its own. */
struct rs_pair {
	void (*run)(void *owner, void (*work)(void *context, size_t member), void *context);
	void *owner;
};

/* Shares out the indices below `count` among a team, in runs of many thousands. */
void rs_team_share(size_t size, size_t count, void (*work)(void *context, size_t first, size_t end),
		   void *context);

/* Steps that can be prepared side by side, but must be taken one at a time, and in order. */
struct rs_relay {
	void (*prepare)(void *context, size_t member, size_t step);
	/* By the member that prepared it. False ends the relay: no later step is taken. */
	bool (*take)(void *context, size_t member, size_t step);
	void *context;
	size_t steps;
};

void rs_team_relay(size_t size, const struct rs_relay *relay);
