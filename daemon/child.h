/* The fork's child that a session's image is streamed from, if there is one. */
#pragma once

#include "daemon/session.h"

/* Ends the analyser, and then has the child reaped, which adds to `cost`. */
void rs_child_end(struct rs_session *session, struct rs_capture_cost *cost);

/* Between requests: ends both if either has died, or nothing was asked `since` a while ago.
 * The next question is then told why. Gives the milliseconds until that may be due, or -1. */
int rs_child_tend(struct rs_session *session, uint64_t since_us);
