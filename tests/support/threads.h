/* What /proc shows of a process's threads. */
#pragma once

#include <sys/types.h>

/* R, S, D, T, t or Z; or 0 if it has gone. */
char thread_state(pid_t tid);

/* The thread that traces it, or 0. */
pid_t thread_tracer(pid_t tid);

/* The ids of its threads, ended by 0. */
pid_t *thread_ids(pid_t pid);

/* Waits until every thread is in this state, or has ended and is not the main one. */
void await_all_threads(pid_t pid, char state);

/* Asserts that no thread is traced, or stopped by a tracer. */
void assert_untraced(pid_t pid);
