/* Captures at exit: the watch that outlasts a request, and what the client is told of it. */
#pragma once

#include "daemon/session.h"

/* Whether the request asks for the next process of the watch that there is. */
bool rs_exits_continued(const struct rs_session *session, const struct rs_capture_request *request);

/* Starts to watch the session's target, unless the watch is continued, and waits. Gives 1 with the
 * next process as the target, or 0 if there is none and the client has been told so. */
int rs_exits_await(struct rs_session *session, const struct rs_capture_request *request,
		   struct rs_error *err);

/* Whatever its outcome. Unless children are followed, this ends the watch. */
void rs_exits_after_capture(struct rs_session *session, struct rs_image *image);
