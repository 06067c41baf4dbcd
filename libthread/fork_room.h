/* Keeping a fork from costing the process its memory.
 *
 * Each page that the process writes while the child lives is charged to it a second time. So the
 * child is killed before the room is gone, and a fork is made only if either the kernel would take
 * the child in our place, or the process's control groups have room for every page. */
#pragma once

#include <fcntl.h>

#include "base/error.h"
#include "libthread/proc.h"

/* The one way in which a tracer opens a file for writing. */
#define RS_OOM_BIAS_FLAGS (O_WRONLY | O_NOFOLLOW | O_CLOEXEC)

struct rs_fork_room {
	uint64_t bytes_per_ms; /* the fastest that the process can copy */
	uint64_t reserve;      /* of free memory, below which the child must go */
	bool expendable;       /* the child can be the first and only victim of the OOM killer */
	bool needs_victim;     /* a limit could be reached */
};

/* Objects unless there is room. `dir` is the process's folder in /proc, and `status` a live
 * thread's. */
int rs_fork_room_judge(struct rs_fork_room *room, int dir, const struct rs_proc_text *status,
		       struct rs_error *err);

/* Before the process runs again. `child` is its folder in /proc. */
int rs_fork_room_offer_child(const struct rs_fork_room *room, int child, struct rs_error *err);

/* How long the next look can wait; 0 if the child must go now. */
uint64_t rs_fork_room_look(const struct rs_fork_room *room, int dir);
