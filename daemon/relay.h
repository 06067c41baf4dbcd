/* The tracer's side of its analyser: starting it, serving its few needs, and ending it. */
#pragma once

#include "daemon/analysis.h"
#include "daemon/session.h"

enum {
	RS_RELAY_RECAPTURE = 1
};

/* Forks an analyser, which begins by answering the capture. */
int rs_relay_start(struct rs_session *session, struct rs_analysis *analysis, bool may_recapture,
		   struct rs_error *err);

/* Serves the analyser until it has answered the client. If `wanted` is given, it may instead ask
 * for another capture: the result is then RS_RELAY_RECAPTURE, with more ranges in `wanted`. */
int rs_relay_answer(struct rs_session *session, struct rs_ranges *wanted, struct rs_error *err);

void rs_relay_stop(struct rs_session *session);
