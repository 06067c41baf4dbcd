/* The daemon's socket: its own in the file system, or the one that systemd passed. */
#pragma once

#include "base/error.h"

struct rs_listener {
	int fd;           /* does not block; -1 once closed */
	const char *path; /* if the socket is ours to remove */
};

/* Without a `path`, takes systemd's socket, or else makes the system's. Replaces a socket that a
 * dead daemon left, and nothing else. */
int rs_listener_open(struct rs_listener *listener, const char *path, struct rs_error *err);
void rs_listener_close(struct rs_listener *listener);
