/* How the namespaces of two processes relate, and what a task's id is in another PID namespace. */
#pragma once

#include "libthread/proc.h"

/* Whether the namespace `inner` is `outer` or lies within it; both are open, and of one kind. If
 * it lies within and `owner` is given, that gets the owner of the user namespace just below
 * `outer`. */
bool rs_namespace_within(int inner, int outer, uid_t *owner);
bool rs_namespace_same(int a, int b);

/* Whether our user `uid` is root in the user namespace of the task in `dir`. */
bool rs_namespace_root_is(int dir, uid_t uid);

/* How many PID namespaces below ours a task is. */
unsigned rs_pid_depth(const struct rs_proc_text *status);

/* The id of a task in the PID namespace at `depth`, or 0. `tasks` is an open /proc/PID/task. */
pid_t rs_pid_at_depth(int tasks, pid_t tid, unsigned depth);

/* Our id for the thread in `tasks` that is `id` at `depth`, or 0. */
pid_t rs_pid_find_thread(int tasks, pid_t id, unsigned depth);

/* Whether the task in `dir` is in the open PID namespace `space`, or in one within it. */
bool rs_pid_is_within(int dir, int space);

/* Our id for the task that is `id` in the open PID namespace `space`, at `depth`; or 0. */
pid_t rs_pid_find(int space, unsigned depth, pid_t id);
