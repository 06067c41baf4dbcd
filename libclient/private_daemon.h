/* A rootscand that is the caller's child and serves one connection. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

struct rs_private_daemon {
	pid_t pid; /* 0 if there is none */
	int pidfd; /* stays true if the caller reaps the child and its PID is used again; or -1 */
	bool was_asked_to_fork; /* so it may have a child of the target's to end and reap */
};

/* Gives the socket to the new daemon, which ends when that closes. */
int rs_private_daemon_start(struct rs_private_daemon *daemon, struct rs_error *err);

/* For a daemon that has hung up: how it ended, as in " (exit status 1)"; or "" if unknown. */
void rs_private_daemon_fate(const struct rs_private_daemon *daemon, char *text, size_t size);

/* Once the socket is closed: waits a bounded time, kills the daemon if need be, and reaps it. */
void rs_private_daemon_reap(const struct rs_private_daemon *daemon);
