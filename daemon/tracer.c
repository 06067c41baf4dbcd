#include "daemon/tracer.h"

#include "daemon/relay.h"
#include "daemon/sandbox.h"
#include "daemon/session.h"

enum {
	GREETING_TIMEOUT_MS = 10000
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
				       "the client sent no HELLO; see docs/protocol.md");
		return err->code;
	}
	if (rs_message_decode(&message, RS_MESSAGE_HELLO, &theirs, err) < 0 ||
	    rs_wire_agree(&theirs, &rs_own_hello, err) < 0)
		return err->code;
	return rs_channel_send(client, RS_MESSAGE_HELLO, &rs_own_hello, -1, err);
}

static int handle(struct rs_session *session, const struct rs_message *request,
		  struct rs_error *err)
{
	const struct rs_table *table = rs_wire_table(request->type);
	struct rs_capture_request capture;

	if (!table || !table->request)
		return rs_fail(err, RS_EUNSUPPORTED,
			       "rootscand " ROOTSCAN_VERSION
			       " does not know request %#x; upgrade it",
			       request->type);
	if (request->type == RS_MESSAGE_CAPTURE) {
		/* First, so that no question is answered from an older image after a failure. */
		rs_session_reset(session);
		if (rs_message_decode(request, RS_MESSAGE_CAPTURE, &capture, err) < 0)
			return err->code;
		return rs_session_capture(session, &capture, err);
	}
	if (session->analyser == 0)
		return rs_fail(err, RS_EINVAL, "there is no image to ask; capture a process first");
	/* Should the analyser have died, the relay finds that out and says so. */
	rs_channel_forward(&session->link, request, err);
	return rs_relay_answer(session, NULL, err);
}

int rs_tracer_serve(int connection, const struct rs_settings *settings)
{
	struct rs_session session = { .settings = settings,
				      .target = RS_NO_TARGET,
				      .space = RS_NO_SPACE };
	struct rs_message request;
	struct rs_error err;

	if (rs_channel_open(&session.client, connection, &err) < 0)
		return EXIT_FAILURE;
	int status = rs_sandbox_filter_calls(RS_TRACER, settings->private_daemon, &err);

	if (status == RS_OK)
		status = greet(&session.client, &err);
	while (status == RS_OK) {
		status = rs_channel_receive(&session.client, RS_WAIT_FOREVER, &request, &err);
		if (status == RS_OK && handle(&session, &request, &err) < 0)
			status = rs_channel_send_error(&session.client, &err, &err);
	}
	rs_session_reset(&session);
	if (status != RS_EDAEMON)
		rs_channel_send_error(&session.client, &err, &err);
	return EXIT_SUCCESS;
}
