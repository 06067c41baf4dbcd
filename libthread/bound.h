/* The bound on the memory of one request: the least of what its client allows, what the daemon has
 * left, and what is free. A zeroed bound has only the last. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"
#include "libimage/needs.h"
#include "libthread/ledger.h"

/* A tracer without an image, and its share of the supervisor. */
#define RS_CONNECTION_BYTES RS_MIB
#define RS_JOB_MARGIN (4 * RS_MIB)                 /* what a thread may take before it is seen to */
#define RS_LEAST_ROOM (RS_JOB_MARGIN + 4 * RS_MIB) /* for an analyser, however small its image */

struct rs_bound {
	uint64_t most; /* by the client's request; or 0 */
	pid_t client;  /* if its own memory counts against that; or 0 */
	struct rs_account account;
	enum rs_purpose purpose;
};

enum rs_limiter {
	RS_BY_FREE_MEMORY,
	RS_BY_REQUEST,
	RS_BY_DAEMON
};

struct rs_room {
	uint64_t bytes; /* for an image and its analysis */
	enum rs_limiter limiter;
	uint64_t limit;  /* as its user knows it */
	uint64_t beside; /* what else of this request counts against that */
};

/* `held` is what the image and its analysis have now. Free memory takes a while to find, and counts
 * only with `within_free`. */
struct rs_room rs_bound_room(const struct rs_bound *bound, uint64_t held, bool within_free);

/* How many of those threads the room has a margin for. */
size_t rs_room_jobs(uint64_t room, size_t jobs);
/* What an analysis may plan to take, as struct rs_image has it. */
uint64_t rs_room_for_image(struct rs_room room, size_t jobs);

/* Keeps at least that much from the daemon's other connections. False if they have it. */
bool rs_bound_claim(const struct rs_bound *bound, uint64_t bytes);
/* Gives back all that exceeds `bytes`. */
void rs_bound_settle(const struct rs_bound *bound, uint64_t bytes);

/* Fails with RS_ELIMIT: what `subject` needs, the room, what `outcome` that had, and the ways out.
 * `ample` is 0 if unknown. `other_ways` is empty, or goes on from "; or ". */
int rs_bound_refuse(struct rs_room room, const char *subject, uint64_t least, uint64_t ample,
		    const char *outcome, const char *other_ways, struct rs_error *err);

/* What a process holds that the kernel cannot drop; 0 if it has gone. `statm` is its open file. */
uint64_t rs_bound_held_by(int statm);
