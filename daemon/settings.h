/* How a daemon was told to behave (docs/guides/daemon.md). */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/util.h"
#include "libthread/capture.h"
#include "protocol/analyser_link.h"

#define RS_MILLION UINT64_C(1000000)

struct rs_settings {
	rs_analyser_main *analyser;
	bool private_daemon; /* it serves only the client that started it, with that one's rights */
	bool allow_fork;
	bool allow_blame;
	bool read_filters;
	struct rs_filter_reader filter_reader; /* the supervisor fills this in */
	bool has_yama_exempt_group;
	gid_t yama_exempt_group;

	uint64_t connections;
	uint64_t connections_per_user;
	uint64_t longest_message;  /* in bytes */
	uint64_t default_pause_us; /* also the default lease, as far as that may go */
	uint64_t longest_pause_us;
	uint64_t longest_hold_us;
	uint64_t longest_blame_us;
	uint64_t most_budget_ppm; /* by how many millionths sampling may slow a target */
	uint64_t longest_wait_us; /* for a turn at a target */
	uint64_t most_memory;     /* in bytes, for all connections; 0 for whatever is free */
	uint64_t idle_us;         /* for a client that neither asks nor reads; 0 for no limit */
	uint64_t drain_us;        /* for clients to finish after SIGTERM */
};

#define RS_DEFAULT_SETTINGS                                         \
	((struct rs_settings){ .filter_reader.socket = -1,          \
			       .connections = 1024,                 \
			       .connections_per_user = 128,         \
			       .longest_message = RS_MIB,           \
			       .default_pause_us = 2 * RS_SECOND,   \
			       .longest_pause_us = 60 * RS_SECOND,  \
			       .longest_hold_us = 60 * RS_SECOND,   \
			       .longest_blame_us = 600 * RS_SECOND, \
			       .most_budget_ppm = RS_MILLION / 10,  \
			       .longest_wait_us = 30 * RS_SECOND,   \
			       .idle_us = 600 * RS_SECOND,          \
			       .drain_us = 10 * RS_SECOND })

/* A private daemon can do nothing that its client could not do itself. */
#define RS_PRIVATE_SETTINGS                                           \
	((struct rs_settings){ .private_daemon = true,                \
			       .allow_fork = true,                    \
			       .allow_blame = true,                   \
			       .read_filters = true,                  \
			       .filter_reader.socket = -1,            \
			       .connections = 1,                      \
			       .connections_per_user = 1,             \
			       .longest_message = RS_MIB,             \
			       .default_pause_us = 2 * RS_SECOND,     \
			       .longest_pause_us = 3600 * RS_SECOND,  \
			       .longest_hold_us = 3600 * RS_SECOND,   \
			       .longest_blame_us = 86400 * RS_SECOND, \
			       .most_budget_ppm = 100 * RS_MILLION,   \
			       .longest_wait_us = 30 * RS_SECOND,     \
			       .drain_us = 10 * RS_SECOND })
