/* Turning a client's request for a capture into a plan: is it well formed, within the daemon's
 * limits, and allowed? */
#pragma once

#include "daemon/session.h"

/* Opens the session's target. Free the plan's arrays after a failure too. */
int rs_request_plan(struct rs_session *session, const struct rs_capture_request *request,
		    struct rs_capture_plan *plan, struct rs_error *err);
void rs_request_free_plan(struct rs_capture_plan *plan);

/* Whether the client may inspect the session's target as that is now. */
int rs_request_authorise(struct rs_session *session, struct rs_error *err);

/* For the log. */
static inline const char *rs_request_name(const struct rs_capture_request *request)
{
	return request->hold ? "SUSPEND" : request->opts.sample_us ? "BLAME" : "CAPTURE";
}
