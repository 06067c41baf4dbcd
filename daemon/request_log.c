#include "daemon/request_log.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/log.h"

#define WHO_AND_WHAT "uid=%u gid=%u pid=%d request=%s target=%d host_pid=%d"

int rs_log_request_begin(const struct rs_session *session, const char *request,
			 struct rs_error *err)
{
	if (session->settings->private_daemon)
		return RS_OK;
	int reason = rs_log("begin " WHO_AND_WHAT " tracer=%d", session->peer.identity.uid,
			    session->peer.identity.gid, session->peer.pid, request,
			    session->target.known_as, session->target.pid, getpid());

	if (reason == 0)
		return RS_OK;
	return rs_fail(
		err, RS_ESYSTEM,
		"the daemon cannot write its request log (%s), and serves nothing unrecorded; "
		"make room for its standard error, or restart it with one that works",
		strerrordesc_np(reason));
}

void rs_log_request(const struct rs_session *session, const char *request, pid_t pid, int status,
		    const struct rs_error *err)
{
	int outcome = status < 0 ? status : session->answer_status;

	if (session->settings->private_daemon)
		return;
	/* The reason comes last, since it may quote a target's name. */
	rs_log("audit " WHO_AND_WHAT " pause_us=%" PRIu64 " status=%d outcome=%s%s%s",
	       session->peer.identity.uid, session->peer.identity.gid, session->peer.pid, request,
	       pid, session->target.pid, session->pause_us, outcome,
	       outcome == RS_OK        ? "done"
	       : outcome == RS_EDENIED ? "denied"
				       : "failed",
	       status < 0 ? " reason=" : "", status < 0 ? err->message : "");
}
