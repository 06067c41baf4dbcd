/* Serving an analyser's few needs while it answers. */
#pragma once

#include "daemon/session.h"

enum {
	RS_RELAY_REQUEST = 1
};

/* Decides which of a new image's pages its analyser may fetch, and when. */
int rs_relay_allow_pages(struct rs_session *session, const struct rs_mappings *mappings,
			 struct rs_error *err);

/* Serves pages and files until the analyser has answered the client. Any other message of its is
 * a failure, which ends it; but if `request` is given, goes there with RS_RELAY_REQUEST. */
int rs_relay_answer(struct rs_session *session, struct rs_message *request, struct rs_error *err);

/* Fails for a message that the analyser had no right to send. */
int rs_relay_refuse(const struct rs_message *message, struct rs_error *err);
