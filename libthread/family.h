/* A watched process and those that it starts: what to do at each of their stops, and which of them
 * wait for a capture. All of it runs on the tracing thread of exit_watch.h.
 *
 * No stop that carries a signal is ever collected (.assume.death-releases). */
#pragma once

#include <signal.h>
#include <sys/queue.h>

#include "libthread/exit_threads.h"
#include "libthread/program.h"

enum rs_moment {
	RS_MOMENT_RUNNING,
	RS_MOMENT_EXIT,
	RS_MOMENT_BIRTH /* of a fork: what is lost then is the parent's */
};

/* A process that waits for its capture, or that will have none. */
struct rs_exit_turn {
	pid_t pid;
	pid_t parent;
	enum rs_moment moment;
	struct rs_program program;
	bool forked;    /* and has executed nothing since */
	bool systems;   /* there are no patterns, and rs_program_is_systems() */
	bool unmatched; /* by the patterns */
	int wait_status;
	const char *why_unchecked; /* with the fix; or NULL */
	STAILQ_ENTRY(rs_exit_turn) next;
};

struct rs_pattern {
	char *text;
	bool matched;
};

struct rs_family {
	/* Set by the caller. */
	bool children; /* if not, they are only counted */
	bool restart_timed_waits;
	struct {
		RS_ARRAY_OF(struct rs_pattern);
	} patterns; /* of the programs to capture; if empty, all. Their texts become ours. */

	size_t unfollowed; /* the children that were only counted */
	STAILQ_HEAD(, rs_exit_turn) turns;

	/* The rest is private. */
	struct {
		RS_ARRAY_OF(struct rs_relative *);
	} members;
	pid_t first; /* 0 once it has gone */
	uint64_t first_gone_us;
	bool abandoned;        /* those that outlive it */
	bool withholds_rights; /* our tracees gain none from a set-uid program */
};

/* Seizes the first process, and stops nothing. */
int rs_family_begin(struct rs_family *family, const struct rs_target *first, struct rs_error *err);

/* Deals with what rs_trace_peek() gave. */
int rs_family_on_news(struct rs_family *family, const siginfo_t *info, struct rs_error *err);

/* Gives 1 once no more turns will be added. It gives up on those that outlive the first process. */
int rs_family_settle(struct rs_family *family, struct rs_error *err);

/* The threads of a process that still waits for that turn, or NULL. */
struct rs_exit_threads *rs_family_waiting(const struct rs_family *family,
					  const struct rs_exit_turn *turn);
/* Lets it go on, if it waits. */
void rs_family_release(struct rs_family *family, const struct rs_exit_turn *turn);

void rs_family_free(struct rs_family *family);
