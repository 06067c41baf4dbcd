/* The tracer's side of its analyser: starting it, serving its few needs, and ending it. */
#pragma once

#include "analyser/analysis.h"
#include "daemon/session.h"
#include "protocol/analyser_link.h"

enum {
	RS_RELAY_RECAPTURE = 1
};

/* Why the analyser wants another capture. */
struct rs_recapture {
	struct rs_ranges *ranges; /* gets those to copy in addition; NULL if it may not ask */
	uint64_t unsettled_at;
	bool hold;
	/* Set during such a hold: ends it, and fills in the reply. */
	int (*release)(void *context, struct rs_link_release *reply, struct rs_error *err);
	void *context;
};

/* Forks an analyser, which begins by answering the capture. */
int rs_relay_start(struct rs_session *session, struct rs_analysis *analysis, bool may_recapture,
		   struct rs_error *err);

/* Serves the analyser until it has answered the client. If `wanted` allows, it may instead ask
 * for another capture: the result is then RS_RELAY_RECAPTURE. */
int rs_relay_answer(struct rs_session *session, struct rs_recapture *wanted, struct rs_error *err);

void rs_relay_stop(struct rs_session *session);
