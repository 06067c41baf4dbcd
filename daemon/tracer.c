#include "daemon/tracer.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <sys/socket.h>

#include "daemon/child.h"
#include "daemon/exits.h"
#include "daemon/relay.h"
#include "daemon/request.h"
#include "daemon/request_log.h"
#include "daemon/sandbox.h"
#include "daemon/session.h"
#include "libthread/fork.h"
#include "protocol/deadline.h"

enum {
	GREETING_TIMEOUT_MS = 10000,
	DRAINING_IDLE_MS = 1000 /* enough to ask about an image that was just captured */
};

void rs_tracer_refuse(int connection, const struct rs_error *why)
{
	struct rs_channel client;
	struct rs_error ignored;

	if (rs_channel_open(&client, connection, &ignored) < 0)
		return;
	client.send_timeout_ms = 0;
	rs_channel_send_error(&client, why, &ignored);
	rs_channel_close(&client);
}

static int greet(struct rs_channel *client, struct rs_error *err)
{
	struct rs_message message;
	struct rs_hello theirs;

	if (rs_channel_receive(client, GREETING_TIMEOUT_MS, &message, err) < 0) {
		if (err->code == RS_EAGAIN)
			return rs_fail(err, RS_ELIMIT,
				       "the client sent no HELLO; see docs/reference/protocol.md");
		return err->code;
	}
	if (rs_message_decode(&message, RS_MESSAGE_HELLO, &theirs, err) < 0 ||
	    rs_wire_agree(&theirs, &rs_own_hello, err) < 0)
		return err->code;
	return rs_channel_send(client, RS_MESSAGE_HELLO, &rs_own_hello, -1, err);
}

static int drop_image(struct rs_session *session, struct rs_error *err)
{
	if (session->hold.begun)
		return rs_fail(err, RS_EINVAL,
			       "a process is still suspended; call rootscan_resume() first");
	/* First, so that no question is answered from an older image after a failure. */
	rs_session_reset(session);
	session->target.pid = session->target.known_as = 0;
	return session->draining
		       ? rs_fail(err, RS_EDAEMON, "the daemon is shutting down; connect again")
		       : RS_OK;
}

static int confine(struct rs_session *session, unsigned allowances, struct rs_error *err)
{
	unsigned lost = session->allowances & ~allowances;

	if (((lost & RS_ALLOW_BLAME) &&
	     rs_sandbox_drop_privileges(RS_TRACER, allowances, err) < 0) ||
	    rs_sandbox_filter_calls(RS_TRACER, allowances, err) < 0)
		return err->code;
	session->allowances = allowances;
	return RS_OK;
}

/* A sandbox can only be narrowed, so the rights to fork and to sample last until an image is made
 * without them. */
static int give_up(struct rs_session *session, unsigned unneeded, struct rs_error *err)
{
	return session->allowances & unneeded
		       ? confine(session, session->allowances & ~unneeded, err)
		       : RS_OK;
}

static unsigned unneeded_for(const struct rootscan_capture_opts *opts)
{
	return (opts->snapshot == ROOTSCAN_SNAPSHOT_FORK ? 0U : RS_ALLOW_FORK) |
	       (opts->sample_us != 0 ? 0U : RS_ALLOW_BLAME);
}

static int capture(struct rs_session *session, const struct rs_message *message,
		   struct rs_error *err)
{
	struct rs_capture_request request = { 0 };
	int status = rs_message_decode(message, RS_MESSAGE_CAPTURE, &request, err);

	if (status < 0 || !rs_exits_continued(session, &request))
		rs_exit_watch_end(&session->watch);
	if ((status < 0 || !rs_renewal_continues(session, &request)) &&
	    drop_image(session, err) < 0)
		status = err->code;
	if (status == RS_OK)
		status = give_up(session, unneeded_for(&request.opts), err);
	if (status == RS_OK)
		status = rs_session_capture(session, &request, err);
	rs_log_request(session, rs_request_name(&request), request.pid, status, err);
	return status;
}

static int open_file(struct rs_session *session, const struct rs_message *message,
		     struct rs_error *err)
{
	struct rootscan_open_opts opts;

	rs_exit_watch_end(&session->watch);
	if (drop_image(session, err) < 0 ||
	    give_up(session, RS_ALLOW_FORK | RS_ALLOW_BLAME, err) < 0 ||
	    rs_message_decode(message, RS_MESSAGE_OPEN, &opts, err) < 0)
		return err->code;
	return rs_session_open(session, &opts, err);
}

static int ask(struct rs_session *session, const struct rs_message *question, struct rs_error *err)
{
	if (session->why_no_image.code != RS_OK)
		return (*err = session->why_no_image).code;
	if (session->analyser == 0)
		return rs_fail(err, RS_EINVAL, "there is no image to ask; capture a process first");
	if (rs_log_request_begin(session, rs_wire_table(question->type)->name, err) < 0)
		return err->code;
	/* Should the analyser have died, the relay finds that out and says so. */
	rs_channel_forward(&session->link, question, err);
	return rs_relay_answer(session, NULL, err);
}

static int handle(struct rs_session *session, const struct rs_message *request,
		  struct rs_error *err)
{
	const struct rs_table *table = rs_wire_table(request->type);
	int status;

	session->pause_us = 0;
	session->sampled_enough = false;
	session->answer_status = RS_OK;
	if (request->length > session->settings->longest_message)
		status = rs_fail(err, RS_ELIMIT,
				 "the request has %u bytes, and this daemon takes at most %zu; "
				 "send fewer ranges or suppressions, or raise its max_message",
				 request->length, (size_t)session->settings->longest_message);
	else if (!table || !table->request)
		status = rs_fail(err, RS_EUNSUPPORTED,
				 "rootscand " ROOTSCAN_VERSION
				 " does not know request %#x; upgrade it",
				 request->type);
	else if (request->type == RS_MESSAGE_CAPTURE)
		return capture(session, request, err);
	else if (request->type == RS_MESSAGE_OPEN)
		status = open_file(session, request, err);
	else if (request->type == RS_MESSAGE_RESUME)
		status = rs_session_resume(session, err);
	else
		status = ask(session, request, err);
	rs_log_request(session, table ? table->name : "UNKNOWN", session->target.known_as, status,
		       err);
	return status;
}

static int await_request(struct rs_session *session, struct rs_message *request,
			 struct rs_error *err)
{
	uint64_t since = rs_now_us();

	for (;;) {
		int tend_ms = rs_child_tend(session, since);
		struct pollfd watched[] = {
			{ .fd = session->client.fd, .events = POLLIN },
			{ .fd = session->draining ? -1 : session->drain },
			{ .fd = session->child ? rs_fork_death_fd(session->child) : -1,
			  .events = POLLIN },
			{ .fd = session->child ? session->link.fd : -1 }
		};
		bool hurry = session->draining && !session->hold.begun;
		int idle_ms = hurry ? DRAINING_IDLE_MS : session->client.send_timeout_ms;
		int wait_ms =
			idle_ms < 0 ? -1
				    : rs_timeout_until(since + (uint64_t)idle_ms * RS_MILLISECOND);
		int ready = poll(watched, RS_COUNT(watched),
				 rs_channel_has_message(&session->client)
					 ? 0
					 : (int)rs_min((unsigned)wait_ms,
						       (unsigned)tend_ms)); /* -1 is the longest */

		if (ready < 0 && errno != EINTR)
			return rs_fail_os(err, errno, "cannot wait for a request");
		if (watched[1].revents) {
			session->draining = true;
			since = rs_now_us();
		}
		int status = rs_channel_receive(&session->client, 0, request, err);

		if (status != RS_EAGAIN)
			return status;
		if (wait_ms == 0)
			return rs_fail(err, RS_ELIMIT,
				       "the daemon closed the connection after %.10g s without a "
				       "request%s; connect again",
				       idle_ms / 1e3, hurry ? ", since it is shutting down" : "");
	}
}

static int meet_peer(struct rs_session *session, struct rs_error *err)
{
	const struct rs_peer *peer = &session->peer;

	if (rs_peer_open(&session->peer, session->client.fd, err) < 0)
		return err->code;
	/* For opening files in its name. A daemon that cannot do this can serve only its own user.
	 */
	if (setgroups(peer->groups.count, peer->groups.at) < 0 && peer->identity.uid != 0 &&
	    peer->identity.uid != geteuid())
		return rs_fail(err, RS_EDENIED,
			       "this daemon has no privilege, and serves only its own user; use "
			       "--private");
	return RS_OK;
}

static pid_t pid_behind(int connection)
{
	struct ucred client = { 0 };

	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &client, &(socklen_t){ sizeof client });
	return client.pid;
}

int rs_tracer_serve(int connection, int drain, const struct rs_settings *settings,
		    struct rs_account account)
{
	struct rs_session *session = &(struct rs_session){ .settings = settings,
							   .drain = drain,
							   .client_pid = pid_behind(connection),
							   .bound.account = account,
							   .peer = RS_NO_PEER,
							   .target = RS_NO_TARGET,
							   .space = RS_NO_SPACE };
	struct rs_message request;
	struct rs_error err;

	rs_account_keep_from_children(account);
	if (rs_channel_open(&session->client, connection, &err) < 0)
		return EXIT_FAILURE;
	if (settings->idle_us != 0)
		session->client.send_timeout_ms =
			(int)rs_min(settings->idle_us / RS_MILLISECOND, INT32_MAX);
	int status = settings->private_daemon ? RS_OK : meet_peer(session, &err);

	if (status == RS_OK)
		status = confine(session, rs_sandbox_allowances(settings), &err);
	if (status == RS_OK)
		status = greet(&session->client, &err);
	if (status < 0 && status != RS_EDAEMON)
		rs_log_request(session, "HELLO", 0, status, &err);
	while (status == RS_OK) {
		status = await_request(session, &request, &err);
		if (status == RS_OK && request.type != RS_MESSAGE_ENOUGH &&
		    handle(session, &request, &err) < 0)
			status = rs_channel_send_error(&session->client, &err, &err);
	}
	rs_exit_watch_end(&session->watch);
	rs_session_reset(session);
	session->client.send_timeout_ms = 0;
	if (status != RS_EDAEMON)
		rs_channel_send_error(&session->client, &err, &err);
	return EXIT_SUCCESS;
}
