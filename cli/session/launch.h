/* A command that we start, held back until the daemon watches it. */
#pragma once

#include <sys/types.h>

#include "cli/output/status.h"

struct launch {
	const char *program;
	pid_t pid;       /* 0 before the start and after the wait */
	int gate;        /* a socket to the child, until its exec */
	int wait_status; /* known after the wait */
};

/* Each of these reports its own failure. */

/* Forks a child that waits to execute `words`, of which there is at least one. */
enum exit_status launch_prepare(struct launch *launch, const char *const *words, size_t count);
/* Returns once the child has executed the command. Ctrl-C is then the command's alone. */
enum exit_status launch_release(struct launch *launch);
/* Waits for the command's end. A child that was never released runs nothing. May be repeated. */
void launch_wait(struct launch *launch);
/* `status`, unless the command has failed. */
enum exit_status launch_judge(const struct launch *launch, enum exit_status status);
