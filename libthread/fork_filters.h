/* Whether seccomp lets a thread make the calls of a fork snapshot.
 *
 * A few threads' filters are read before a stop, and judged in it. .assume.filters-grow: a thread
 * can only gain filters, so while it has as many as were read, it has those. */
#pragma once

#include "libthread/capture.h"
#include "libthread/filters.h"

enum {
	RS_FORK_CALLS_MOST = 8
};

/* All that one injected call can lead to, with or without a living tracer. */
struct rs_fork_calls {
	struct seccomp_data at[RS_FORK_CALLS_MOST];
	size_t count;
};

struct rs_read_thread {
	pid_t tid;
	int dir; /* in /proc, and never that of a later thread with its id */
	uint64_t programs;
	struct rs_filters filters;
};

struct rs_fork_filters {
	RS_ARRAY_OF(struct rs_read_thread);
	struct rs_space space; /* at the reading: an exec can give an id to another thread */
};

#define RS_NO_FORK_FILTERS ((struct rs_fork_filters){ .space = RS_NO_SPACE })

/* Objects unless a thread with these registers and filters is likely to be fit in the stop. */
typedef int rs_fork_trial(void *context, const struct rs_space *space,
			  const struct rs_context *registers, const struct rs_filters *filters,
			  struct rs_error *err);

/* Objects to what can be seen without a stop. */
int rs_fork_filters_foresee(const struct rs_capture_plan *plan, const struct rs_space *space,
			    struct rs_error *err);

/* While the process runs. Keeps what was read before if that is still true and `anew` is not set.
 */
int rs_fork_filters_read(struct rs_fork_filters *known, const struct rs_capture_plan *plan,
			 bool anew, rs_fork_trial *trial, void *context,
			 struct rs_capture_cost *cost, struct rs_error *err);
void rs_fork_filters_free(struct rs_fork_filters *known);

/* Whether the thread is worth trying. */
bool rs_fork_filters_cover(const struct rs_fork_filters *known, pid_t tid);

/* In a stop of all threads, where none can add a filter. */
int rs_fork_filters_check(const struct rs_fork_filters *known, pid_t tid,
			  const struct rs_proc_text *status, const struct rs_fork_calls *calls,
			  struct rs_error *err);

/* For a further call in the child of a thread that has passed that check. */
int rs_fork_filters_check_child(const struct rs_fork_filters *known, pid_t parent,
				struct seccomp_data call, struct rs_error *err);

int rs_fork_filters_allow(const struct rs_filters *filters, const struct rs_fork_calls *calls,
			  struct rs_error *err);
