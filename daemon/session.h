/* A tracer's state: one client, its last capture, and the analyser that has the image. */
#pragma once

#include "daemon/peer.h"
#include "daemon/renewal.h"
#include "daemon/sandbox.h"
#include "daemon/settings.h"
#include "daemon/warden.h"
#include "libthread/hold.h"
#include "libthread/summons.h"
#include "protocol/channel.h"

struct rs_session {
	const struct rs_settings *settings;
	struct rs_channel client;
	struct rs_peer peer; /* not known to a private daemon, which has its rights */
	unsigned allowances; /* enum rs_allowance: what the tracer has not given up */
	int drain;           /* hangs up when the daemon is to end */
	bool draining;
	bool sampled_enough;   /* the client has said so during this request */
	pid_t client_pid;      /* or 0 */
	struct rs_bound bound; /* of the last image */
	struct rs_hold hold;
	struct rs_target target;
	struct rs_space space;
	struct rs_ranges unchanging; /* what the analyser may fetch while the target runs */
	struct rs_ranges readable;   /* and during a hold */
	pid_t analyser;              /* or 0 */
	struct rs_channel link;
	struct rs_warden warden;
	struct rs_fork *child;         /* that the image is streamed from; or NULL */
	struct rs_error why_no_image;  /* unless its code is 0: it went with its child */
	struct rs_summons summoned[2]; /* the analyser and the main thread */
	struct rs_renewal renewal;
	struct rs_exit_watch watch; /* outlasts a reset */
	pid_t watched;              /* its first process, as the client named it */

	/* Of the last request, for the log. */
	uint64_t pause_us;
	int32_t answer_status;
};

/* Captures, and has an analyser answer. The session must have been reset, unless
 * rs_renewal_continues(). */
int rs_session_capture(struct rs_session *session, const struct rs_capture_request *request,
		       struct rs_error *err);

/* Has a new analyser read the client's file. The session must have been reset. */
int rs_session_open(struct rs_session *session, const struct rootscan_open_opts *opts,
		    struct rs_error *err);

/* Ends a hold, and answers the client unless it fails. */
int rs_session_resume(struct rs_session *session, struct rs_error *err);

/* Ends the analyser and lets go of the target. */
void rs_session_reset(struct rs_session *session);
