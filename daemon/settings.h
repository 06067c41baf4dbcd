/* How a daemon was told to behave. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

struct rs_settings {
	bool private_daemon; /* it serves the one client that started it, with that client's rights
			      */
	bool allow_fork;
	uint64_t default_pause_us;
	uint64_t longest_pause_us;
};

#define RS_DEFAULT_SETTINGS                                       \
	((struct rs_settings){ .default_pause_us = 2 * RS_SECOND, \
			       .longest_pause_us = 3600 * RS_SECOND })
