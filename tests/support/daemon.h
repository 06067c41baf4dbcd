/* This build's rootscand, and connections to it. */
#pragma once

#include "protocol/rootscan.h"
#include "tests/support/process.h"

struct daemon {
	struct process *process;
	const char *socket_path;
};

/* A connected Unix socket, which the caller closes. */
int connect_when_listening(const char *path);

/* Starts `rootscand --socket` and waits until it listens. `option` is a further one, or NULL. */
struct daemon daemon_start(const char *option);

/* Sets the size of `opts`. Without a socket's path, the daemon is a private one. */
struct rootscan_client *connect_with(struct rootscan_connect_opts opts);
struct rootscan_client *connect_private(void);

/* Asserts that a call of the library gave this status; if not, shows the client's error. */
#define assert_status(client, call, expected) \
	check_status(client, call, expected, __FILE__, __LINE__)
#define assert_ok(client, call) assert_status(client, call, ROOTSCAN_OK)

void check_status(const struct rootscan_client *client, int status, int expected, const char *file,
		  int line);
