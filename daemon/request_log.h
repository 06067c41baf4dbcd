/* The request log: a line of the log before each request is served, and one when it ends
 * (docs/internals/security.md). */
#pragma once

#include "daemon/session.h"

/* Fails if the line cannot be written. The request must then be refused. */
int rs_log_request_begin(const struct rs_session *session, const char *request,
			 struct rs_error *err);

/* `pid` is the target as the client named it, or 0. `err` is read if `status` is negative. */
void rs_log_request(const struct rs_session *session, const char *request, pid_t pid, int status,
		    const struct rs_error *err);
