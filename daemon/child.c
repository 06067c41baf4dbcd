#include "daemon/child.h"

#include "daemon/analyser_process.h"
#include "daemon/log.h"
#include "libthread/fork.h"
#include "protocol/deadline.h"

/* All that time, the process pays a copy for each page that it writes. */
#define LONGEST_IDLE_US (30 * RS_SECOND)

void rs_child_end(struct rs_session *session, struct rs_capture_cost *cost)
{
	struct rs_fork *child = session->child;

	if (child) /* first, so that the two give up their pages at the same time */
		rs_fork_kill(child);
	rs_analyser_end(session);
	if (!child)
		return;
	rs_fork_end(child, cost);
	rs_fork_free(child);
	session->child = NULL;
	/* The last answer has gone out, so no note can say it. */
	if (cost->why_zombie[0] != '\0')
		rs_log("the snapshot's child stays a zombie until process %d ends: %s",
		       session->target.pid, cost->why_zombie);
}

static bool has_analyser(const struct rs_session *session)
{
	return session->analyser != 0 &&
	       poll(&(struct pollfd){ .fd = session->link.fd }, 1, 0) == 0;
}

int rs_child_tend(struct rs_session *session, uint64_t since_us)
{
	if (!session->child)
		return -1;
	int left_ms = rs_timeout_until(since_us + LONGEST_IDLE_US);

	if (!rs_space_lives(&session->child->child))
		rs_fork_explain_loss(session->child, &session->why_no_image);
	else if (left_ms == 0)
		rs_error_set(&session->why_no_image, RS_EEXPIRED, 0,
			     "the snapshot's child was ended after %.10g s without a question, to "
			     "spare the process's memory; capture again",
			     (double)LONGEST_IDLE_US / 1e6);
	else if (has_analyser(session))
		return left_ms;
	else
		rs_error_set(&session->why_no_image, RS_EDAEMON, 0,
			     "the analyser has ended, and the snapshot with it; capture again");
	rs_child_end(session, &(struct rs_capture_cost){ 0 });
	return -1;
}
