/* The supervisor: admits clients, and gives each connection a tracer of its own. Its
 * process is to end when one of these returns. */
#pragma once

#include "base/error.h"
#include "daemon/listener.h"
#include "daemon/settings.h"

/* Serves until SIGTERM or SIGINT, then drains. Closes the listener. */
int rs_supervise_listener(struct rs_listener listener, struct rs_settings *settings,
			  struct rs_error *err);

/* Serves one connection until it closes. */
int rs_supervise_connection(int connection, struct rs_settings *settings, struct rs_error *err);
