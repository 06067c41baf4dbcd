/* A copy-on-write child of a process, from its birth in one stop to its reaping in another.
 *
 * The child runs none of the process's code, has no exit signal, and dies with the thread that
 * traces it. That thread watches the free memory meanwhile. RS_EUNSUPPORTED from any function here
 * is an objection, as in fork_safety.h: the process is unharmed, and can still be copied. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "libthread/capture.h"
#include "libthread/fork_call.h"
#include "libthread/fork_safety.h"
#include "libthread/pause.h"

struct rs_fork {
	struct rs_fork_survey survey;
	struct rs_space child; /* open from rs_fork_make() on */

	/* The rest is private. */
	const struct rs_capture_plan *plan;
	struct rs_capture_plan own_plan; /* since the child may outlive the request */
	struct rs_fork_call call;
	struct rs_stop killing;
	int child_pidfd;
	bool forbidden; /* to reap: the client may no longer inspect it, or its filters refuse */
	bool isolated;
	bool restart_is_forbidden; /* as the capture found, for the stop that reaps */
	rs_pause_work *work;
	void *context;
	bool tracing; /* `thread` has yet to be joined */
	pthread_t thread;
	pid_t thread_id;
	sem_t paused, done;
	_Atomic bool short_of_memory;
	_Atomic uint64_t until_us; /* or 0 */
	int status;
	struct rs_error err;
};

/* NULL if memory ran out. */
struct rs_fork *rs_fork_new(const struct rs_capture_plan *plan);
void rs_fork_free(struct rs_fork *fork);

/* What can be judged and found while the process runs. */
int rs_fork_prepare(struct rs_fork *fork, const struct rs_space *space, struct rs_error *err);

/* As rs_pause(). `work` calls the next two, and reads the registers in between. The
 * stops that read seccomp filters first are added to `cost`. */
int rs_fork_pause(struct rs_fork *fork, struct rs_stop *stop, rs_pause_work *work, void *context,
		  struct rs_capture_cost *cost, struct rs_error *err);
int rs_fork_choose(struct rs_fork *fork, const struct rs_space *space, struct rs_error *err);
/* An `isolated` child is left only its private memory, so that an analyser may read it. */
int rs_fork_make(struct rs_fork *fork, bool isolated, struct rs_error *err);

/* Objects unless the child has lived until now, so that what was read of it is true. */
int rs_fork_check_child(const struct rs_fork *fork, struct rs_error *err);

/* Lets the child live on after its capture, for the plan's `longest_fork_us` at most. Its target
 * and authority must last until rs_fork_end(). */
void rs_fork_keep(struct rs_fork *fork, const struct rs_capture_cost *cost);

/* Whether the process will be stopped while the child dies, and not only to reap it. */
static inline bool rs_fork_dies_in_a_stop(const struct rs_fork *fork)
{
	return fork->survey.room.needs_victim;
}

static inline uint64_t rs_fork_stops_to_come(const struct rs_fork *fork)
{
	return rs_fork_dies_in_a_stop(fork) ? 2 : 1;
}

/* Becomes readable when the child has died. */
static inline int rs_fork_death_fd(const struct rs_fork *fork)
{
	return fork->child_pidfd;
}

/* Fails with why a child that was kept can no longer be read, and what to do. */
int rs_fork_explain_loss(const struct rs_fork *fork, struct rs_error *err);

/* Begins what the next one does, and returns at once. */
void rs_fork_kill(struct rs_fork *fork);

/* Kills the child, if there is one, and has the process reap it; after a failure too. A zombie that
 * has to stay is entered in `cost`. */
void rs_fork_end(struct rs_fork *fork, struct rs_capture_cost *cost);
