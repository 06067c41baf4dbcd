#include "daemon/relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "daemon/analyser_process.h"
#include "daemon/policy.h"
#include "libthread/fork.h"

enum {
	LAST_WORD_MS = 100
};

static bool client_has_gone(const struct rs_session *session)
{
	return poll(&(struct pollfd){ .fd = session->client.fd }, 1, 0) > 0;
}

static int fail_for_client(const struct rs_session *session, struct rs_error *err)
{
	if (client_has_gone(session))
		return rs_fail(err, RS_EDAEMON, "the client has gone");
	return rs_fail(err, RS_ELIMIT, "the client left an answer unread for too long; ask again");
}

static int analyser_died(struct rs_session *session, struct rs_error *err)
{
	int status = rs_analyser_end(session);

	/* Whatever became of it then, it was working on zeroes. */
	if (session->child && !rs_space_lives(&session->child->child))
		return rs_fork_explain_loss(session->child, err);
	if (session->warden.refusal.code != RS_OK)
		return (*err = session->warden.refusal).code;
	/* Otherwise it ends of its own accord only when it cannot deliver an answer. */
	if (status == 0)
		return fail_for_client(session, err);
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
		return rs_fail(err, RS_EDAEMON,
			       "the analyser was killed, perhaps for lack of memory; the target is "
			       "unharmed, so see the kernel's log and try again");
	return rs_fail(
		err, RS_EDAEMON,
		"the analyser crashed (wait status %#x); the target is unharmed, but this is "
		"a bug in rootscan, so please report it",
		(unsigned)status);
}

/* Also watches the client, so that no work goes on for one that has gone. */
static int receive(struct rs_session *session, struct rs_message *message, struct rs_error *err)
{
	for (bool waited = false;; waited = true) {
		struct pollfd watched[] = { { .fd = session->link.fd, .events = POLLIN },
					    { .fd = session->client.fd } };
		/* We have just asked or answered, so the next message is seldom there at once. */
		int status = waited || rs_channel_has_message(&session->link)
				     ? rs_channel_receive(&session->link, 0, message, err)
				     : RS_EAGAIN;

		/* An analyser that keeps asking never lets us wait, and may be prolonging a hold.
		 */
		if (status == RS_OK && message->type != RS_LINK_DONE && client_has_gone(session))
			return fail_for_client(session, err);
		if (status != RS_EAGAIN)
			return status == RS_EDAEMON ? analyser_died(session, err) : status;
		if (poll(watched, RS_COUNT(watched), -1) < 0 && errno != EINTR)
			return rs_fail_os(err, errno, "cannot wait for the analyser");
		/* A client may leave on the summary, just before the analyser says that it is done.
		 */
		if (watched[1].revents && poll(watched, 1, LAST_WORD_MS) <= 0)
			return fail_for_client(session, err);
	}
}

int rs_relay_allow_pages(struct rs_session *session, const struct rs_mappings *mappings,
			 struct rs_error *err)
{
	session->unchanging.count = session->readable.count = 0;
	for (const struct rs_mapping *mapping = mappings->at; mapping < rs_array_end(mappings);
	     mapping++) {
		bool unchanging =
			(mapping->access & (RS_READ | RS_WRITE)) == RS_READ &&
			(!(mapping->access & RS_SHARED) || rs_mapping_is_assembly(mapping)) &&
			(rs_mapping_has_file(mapping) || strcmp(mapping->name, "[vdso]") == 0);

		if (!rs_mapping_is_device(mapping) &&
		    (!rs_ranges_add(&session->readable, mapping->range) ||
		     (unchanging && !rs_ranges_add(&session->unchanging, mapping->range))))
			return rs_fail_memory(err);
	}
	return RS_OK;
}

/* While the process runs, the verdict of its stop may cease to hold. */
static bool may_peek(const struct rs_session *session)
{
	struct rs_error ignored;

	return session->settings->private_daemon ||
	       rs_policy_check(&session->peer, session->settings, &session->target,
			       session->space.tid, &ignored) == RS_OK;
}

static int send_pages(struct rs_session *session, const struct rs_message *request,
		      struct rs_error *err)
{
	static uint8_t bytes[RS_LINK_MOST_BYTES];
	struct rs_link_pages pages = { .bytes = bytes };
	struct rs_range range;

	if (rs_link_decode(request, request->type, &range, err) < 0)
		return err->code;
	bool peek = request->type == RS_LINK_PEEK;
	bool unchanging = rs_ranges_hold(&session->unchanging, range.start);
	const struct rs_ranges *allowed = unchanging ? &session->unchanging : &session->readable;

	if (rs_ranges_hold(allowed, range.start) &&
	    (unchanging || peek || rs_hold_lasts(&session->hold))) {
		range = rs_range_overlap(range, allowed->at[rs_array_search(allowed, range.start)]);
		pages.size =
			rs_space_read(rs_hold_space(&session->hold, &session->space), range.start,
				      bytes, rs_min(rs_range_size(range), sizeof bytes));
		/* Asked again, since the lease may have ended during the read. */
		if (!unchanging && !rs_hold_lasts(&session->hold) && !(peek && may_peek(session)))
			pages.size = 0;
		if (session->renewal.learning)
			rs_repeat_hint(&session->renewal.repeat,
				       (struct rs_range){ range.start, range.start + pages.size });
	}
	pages.hold_ended = !rs_hold_lasts(&session->hold);
	return rs_link_send(&session->link, RS_LINK_PAGES, &pages, err);
}

static int ask_client_for_file(struct rs_session *session, const struct rs_message *request,
			       struct rs_error *err)
{
	struct rs_message reply;
	int status = rs_channel_forward(&session->client, request, err);

	/* A download may take longer than a client may be idle. */
	while (status >= 0 &&
	       (status = rs_channel_receive(&session->client, session->client.send_timeout_ms,
					    &reply, err)) >= 0 &&
	       (reply.type == RS_MESSAGE_FETCHING || reply.type == RS_MESSAGE_ENOUGH))
		session->sampled_enough |= reply.type == RS_MESSAGE_ENOUGH;
	if (status < 0)
		return err->code == RS_EAGAIN || err->code == RS_EDAEMON
			       ? fail_for_client(session, err)
			       : err->code;
	if (reply.type != RS_MESSAGE_FILE)
		return rs_fail(err, RS_EPROTOCOL,
			       "the client sent message %#x where FILE was due; see "
			       "docs/reference/protocol.md",
			       reply.type);
	return rs_channel_forward(&session->link, &reply, err);
}

int rs_relay_refuse(const struct rs_message *message, struct rs_error *err)
{
	return rs_fail(err, RS_EPROTOCOL, "the analyser sent message %#x out of turn",
		       message->type);
}

int rs_relay_answer(struct rs_session *session, struct rs_message *request, struct rs_error *err)
{
	struct rs_message message;
	int status;

	while ((status = receive(session, &message, err)) == RS_OK &&
	       message.type != RS_LINK_DONE) {
		if (message.type == RS_LINK_FETCH || message.type == RS_LINK_PEEK)
			status = send_pages(session, &message, err);
		else if (message.type == RS_MESSAGE_NEED_FILE)
			status = ask_client_for_file(session, &message, err);
		else if (message.type == RS_LINK_LOST && session->child)
			status = rs_fork_explain_loss(session->child, err);
		else
			status = request ? RS_RELAY_REQUEST : rs_relay_refuse(&message, err);
		if (status != RS_OK)
			break;
	}
	if (status == RS_OK) {
		struct rs_link_done done = { 0 };

		status = rs_link_decode(&message, RS_LINK_DONE, &done, err);
		session->answer_status = done.status;
	}
	if (status == RS_RELAY_REQUEST)
		*request = message;
	if (status < 0)
		rs_analyser_end(session);
	return status;
}
