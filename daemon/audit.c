#include "daemon/audit.h"

#include <inttypes.h>

#include "daemon/log.h"

void rs_audit(const struct rs_session *session, const char *request, pid_t pid, int status,
	      const struct rs_error *err)
{
	int outcome = status < 0 ? status : session->answer_status;

	if (session->settings->private_daemon)
		return;
	/* The reason comes last, since it may quote a target's name. */
	rs_log("audit uid=%u gid=%u pid=%d request=%s target=%d host_pid=%d pause_us=%" PRIu64
	       " status=%d outcome=%s%s%s",
	       session->peer.identity.uid, session->peer.identity.gid, session->peer.pid, request,
	       pid, session->target.pid, session->pause_us, outcome,
	       outcome == RS_OK        ? "done"
	       : outcome == RS_EDENIED ? "denied"
				       : "failed",
	       status < 0 ? " reason=" : "", status < 0 ? err->message : "");
}
