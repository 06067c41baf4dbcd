/* The tracer: the privileged process behind one connection. It reads the client's requests, makes
 * the captures, and leaves every question to an analyser. */
#pragma once

#include "base/error.h"
#include "daemon/settings.h"
#include "libthread/ledger.h"

/* Runs in a child of the supervisor until the client has gone. Returns an exit status.
 * `drain` is a pipe, or -1: when its other end closes, the tracer takes no new capture, and ends
 * once its client has been idle for a second outside a hold. */
int rs_tracer_serve(int connection, int drain, const struct rs_settings *settings,
		    struct rs_account account);

/* Tells a client why it is not served, without waiting for it, and closes the connection. */
void rs_tracer_refuse(int connection, const struct rs_error *why);
