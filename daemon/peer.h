/* Who is at the other end of a connection, by the kernel's word. */
#pragma once

#include "base/error.h"
#include "libthread/identity.h"
#include "libthread/proc.h"

struct rs_peer {
	pid_t pid;
	struct rs_identity identity; /* its effective ids when it connected */
	struct {
		RS_ARRAY_OF(gid_t);
	} groups;
	int dir;            /* /proc/PID, or negative if it has gone */
	int user_namespace; /* these two likewise */
	int pid_namespace;
	unsigned pid_depth;    /* of that, below ours */
	uint64_t capabilities; /* effective, in its user namespace */
};

#define RS_NO_PEER ((struct rs_peer){ .dir = -1, .user_namespace = -1, .pid_namespace = -1 })

/* What it opens lasts as long as the tracer, which serves no other peer. */
int rs_peer_open(struct rs_peer *peer, int connection, struct rs_error *err);

bool rs_peer_in_group(const struct rs_peer *peer, gid_t group);

/* Whether the task in `dir` has the peer's effective ids and got no privilege from its last exec.
 * A client can hand its socket to a child and become a set-uid program; what /proc then shows under
 * its PID must not count as the client's. */
bool rs_peer_is_unchanged(const struct rs_peer *peer, int dir);
