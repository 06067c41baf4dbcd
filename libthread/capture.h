/* Capturing an image of a live process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/progress.h"
#include "base/team.h"
#include "libimage/image.h"
#include "libthread/bound.h"
#include "libthread/exit_watch.h"
#include "libthread/proc.h"
#include "libthread/space.h"
#include "libthread/stop.h"
#include "libthread/target.h"

struct rs_capture_cost;
struct rs_fork;
struct rs_repeat;

/* Whom to ask for a thread's seccomp filters (filter_reader.h). */
struct rs_filter_reader {
	int socket;
	const char *path;     /* to send to; or NULL if the socket is connected */
	const char *why_none; /* if there is nobody, with the fix */
};

struct rs_capture_plan {
	const struct rs_target *target;
	struct rs_tids selected; /* sorted; if empty, all threads */
	struct rs_tids spared;   /* sorted: those that keep running */
	struct rs_thread
		caller; /* unless its id is 0, a spared one that waits with these registers */
	struct rs_ranges ranges; /* to copy beside the stacks */
	uint64_t max_pause_us;
	uint64_t longest_wait_us; /* for our turn */
	struct rs_bound bound;
	size_t jobs; /* the most threads to copy on */
	bool restart_timed_waits;
	bool debug_registers;
	bool list_memory;             /* without copying it: the image gets `uncopied` */
	bool all_memory;              /* not just the stacks and `ranges` */
	bool fork;                    /* for either of those two: by a child, if that is safe */
	bool may_advise_fork;         /* none was asked for, and the daemon would have tried one */
	const char *objection;        /* why not, though that was asked for; or NULL */
	uint64_t longest_fork_us;     /* for which its child may be kept */
	struct rs_progress *progress; /* or NULL; told nothing during the stop */
	struct rs_filter_reader filter_reader;
	struct rs_exit_watch *at_exit; /* if set, the target is the process of its turn */
	/* If set, runs when all is ready for a stop, and may delay it. */
	int (*before_stop)(void *context, struct rs_error *err);
	/* If set, runs on the tracing thread once the registers and memory are copied. */
	int (*while_stopped)(void *context, const struct rs_image *image, struct rs_error *err);
	void *context;
	/* If set, judges a stopped thread. Nothing of the process is kept unless it agrees. */
	int (*authorise)(void *authority, pid_t tid, struct rs_error *err);
	void *authority;
	/* If set, runs on the tracing thread once the image is whole, and may take it and the
	 * space. */
	int (*keep_stopped)(void *keeper, const struct rs_stop *stop,
			    const struct rs_capture_cost *so_far, struct rs_error *err);
	/* Instead, after a fork: runs while the child lives, and may take the space of its memory
	 * too. */
	int (*keep_child)(void *keeper, struct rs_space *child,
			  const struct rs_capture_cost *so_far, struct rs_error *err);
	void *keeper;
	/* Gets the child that the image is streamed from, for the caller to end and free (fork.h).
	 */
	struct rs_fork **living_child;
	/* If set, there is no survey and one attempt, which the calling thread makes itself. The
	 * image lies in the room of this, and has no files and no residence. The names of its
	 * mappings are the space's. */
	struct rs_repeat *repeat;
	struct rs_pair pair; /* with that */
};

/* What our stops have cost the process. */
struct rs_capture_cost {
	uint64_t stops;
	uint64_t pause_us;
	uint64_t copied_bytes;
	uint64_t restarted_waits;
	uint64_t interrupted_waits;
	bool forked;               /* for the last image */
	bool restart_is_forbidden; /* a filter that was read does not allow restart_syscall */
	char why_zombie[200];      /* if the child of any fork could not be reaped */
};

static inline void rs_capture_count_stop(struct rs_capture_cost *cost, const struct rs_stop *stop)
{
	cost->stops += stop->began_us != 0;
	cost->pause_us += stop->pause_us;
	cost->restarted_waits += stop->restarted_waits;
	cost->interrupted_waits += stop->interrupted_waits;
}

/* Fills an empty image, and opens `space` for reading more later. Adds to `cost`, even when it
 * fails; the image is then empty again. */
int rs_capture(const struct rs_capture_plan *plan, struct rs_image *image, struct rs_space *space,
	       struct rs_capture_cost *cost, struct rs_error *err);

/* `dir` is a thread's folder in /proc. All zero if that thread has ended. */
struct rs_residence rs_capture_residence(int dir);

/* Finds what would refuse a capture, without stopping anything. Gives its likely size. An
 * `objection` to the fork that the plan asks for leaves the result RS_OK. */
int rs_capture_check(const struct rs_capture_plan *plan, size_t *threads, uint64_t *bytes,
		     struct rs_error *objection, struct rs_error *err);
