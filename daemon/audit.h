/* The audit trail: one line of the log for each request (docs/security.md). */
#pragma once

#include "daemon/session.h"

/* `pid` is the target as the client named it, or 0. `err` is read if `status` is negative. */
void rs_audit(const struct rs_session *session, const char *request, pid_t pid, int status,
	      const struct rs_error *err);
