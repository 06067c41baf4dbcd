/* What one hold of stacks leaves for the next of the same process. Each stop still reads
 * the threads, the mappings and every byte anew. */
#pragma once

#include "libthread/arena.h"
#include "libthread/roster.h"
#include "libthread/space.h"

struct attempt;

/* A zeroed one is closed. */
struct rs_repeat {
	/* Where each image lies. Our children share it, so we write there and never read. */
	uint8_t *room;
	struct rs_arena rest; /* of that, after the last image */
	size_t touched;       /* how much of it may have pages */
	struct rs_vector_layout vector_layout;
	struct rs_space space; /* of the last hold, until the next has stopped */
	uint64_t auxv[RS_COUNT(((struct rs_image *)0)->auxv)];
	struct rs_roster roster;
	int comm;               /* of the process; or -1 */
	int turn;               /* between two; or -1 */
	struct rs_ranges hints; /* pages that were needed beside the stacks, and may be again */
	uint64_t holds;
	bool restart_is_forbidden; /* as the first hold found */
	bool left_tracees;         /* the last hold did, so its tracing thread must end */
};

/* After a hold that gave `first`. False if that is too large to gain by this, or room is short. */
bool rs_repeat_open(struct rs_repeat *repeat, const struct rs_image *first);
void rs_repeat_close(struct rs_repeat *repeat);

/* Before each hold. */
void rs_repeat_name_target(struct rs_repeat *repeat, struct rs_target *target);
void rs_repeat_take_space(struct rs_repeat *repeat, struct rs_space *last);

/* Has the next images include these pages, as far as that is cheap. */
void rs_repeat_hint(struct rs_repeat *repeat, struct rs_range pages);

/* For capture.c. These stand in for the survey; for opening the space through a stopped thread, if
 * true; and for opening files, last in the stop. */
int rs_repeat_prepare(struct attempt *attempt, struct rs_error *err);
bool rs_repeat_reuse_space(struct attempt *attempt, pid_t tid);
int rs_repeat_finish(struct attempt *attempt, struct rs_error *err);
