/* The conversation: one request at a time, and the records of its answer. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "libclient/client.h"
#include "libclient/scratch.h"

enum {
	KEEP_READING = 0,
	HAVE_RECORD = 1,
	FATE_SIZE = 48,
};

/* Closing would not be enough while a child of the caller has a copy of the socket. */
void rs_client_hang_up(const struct rootscan_client *client)
{
	if (client->channel.fd >= 0 && client->owner == getpid())
		shutdown(client->channel.fd, SHUT_RDWR);
}

int rs_client_break(struct rootscan_client *client)
{
	rs_client_hang_up(client);
	client->answering = 0;
	client->breakage = client->error;
	return client->error.code;
}

/* After the shutdown, reads give what the daemon had sent and then the end. */
static int defer_hang_up(const struct rootscan_client *client, int rc)
{
	return rc == RS_EDAEMON && shutdown(client->channel.fd, SHUT_RD) == 0 ? 0 : rc;
}

int rs_client_send(struct rootscan_client *client, uint32_t type, const void *body, int fd)
{
	return defer_hang_up(client,
			     rs_channel_send(&client->channel, type, body, fd, &client->error));
}

int rs_client_receive(struct rootscan_client *client, int timeout_ms, struct rs_message *message)
{
	char fate[FATE_SIZE];
	int rc = rs_channel_receive(&client->channel, timeout_ms, message, &client->error);

	if (rc != RS_EDAEMON)
		return rc;
	rs_private_daemon_fate(&client->daemon, fate, sizeof fate);
	return rs_fail(&client->error, RS_EDAEMON,
		       "the daemon went away%s before it had answered: it was killed, overran a "
		       "limit or crashed; see its log or standard error, and connect again",
		       fate);
}

int rs_client_take_error(struct rootscan_client *client, const struct rs_message *message)
{
	struct rs_wire_error error;
	int rc = rs_message_decode(message, RS_MESSAGE_ERROR, &error, &client->error);

	if (rc < 0)
		return rc;
	rc = rs_fail(&client->error, (enum rs_status)error.code, "%s", error.message);
	for (char *at = client->error.message; (at = strpbrk(at, "\n\r"));)
		*at = ' ';
	return rc;
}

static int check_connected(struct rootscan_client *client)
{
	if (!client)
		return RS_EINVAL;
	if (client->breakage.code != RS_OK)
		client->error = client->breakage;
	return client->breakage.code;
}

static struct rs_message first_queued(const struct rootscan_client *client)
{
	struct rs_header header;

	memcpy(&header, client->queue, sizeof header);
	return (struct rs_message){ header.type, header.length, client->queue, -1 };
}

static void drop_first_queued(struct rootscan_client *client)
{
	size_t length = first_queued(client).length;

	client->queued -= length;
	memmove(client->queue, client->queue + length, client->queued);
}

static int send_first_queued(struct rootscan_client *client)
{
	struct rs_message request = first_queued(client);
	int rc = rs_channel_forward(&client->channel, &request, &client->error);

	client->answering = request.type;
	if (request.type == RS_MESSAGE_CAPTURE && client->input_fd < 0)
		client->places.sysroot[0] = '\0';
	drop_first_queued(client);
	return defer_hang_up(client, rc) < 0 ? rs_client_break(client) : 0;
}

int rs_client_request(struct rootscan_client *client, uint32_t type, const void *body)
{
	int rc = check_connected(client);

	if (rc < 0)
		return rc;
	size_t room = sizeof client->queue - client->queued;

	if (room < RS_MAX_MESSAGE)
		return rs_fail(&client->error, RS_ELIMIT,
			       "too many requests are waiting; call rootscan_next() first");
	int length = rs_encode(rs_wire_table(type), body, client->queue + client->queued, room,
			       &client->error);

	if (length < 0)
		return length;
	client->queued += (size_t)length;
	client->asked = true;
	if (type == RS_MESSAGE_CAPTURE) {
		const struct rs_capture_request *request = body;

		client->places.pid = request->pid;
		client->daemon.was_asked_to_fork |=
			request->opts.snapshot == ROOTSCAN_SNAPSHOT_FORK;
	}
	return client->answering ? 0 : send_first_queued(client);
}

static bool makes_image(uint32_t request)
{
	return request == RS_MESSAGE_CAPTURE || request == RS_MESSAGE_OPEN;
}

/* Goes on to the next request if there is one, and otherwise gives `outcome`. */
static int end_answer(struct rootscan_client *client, int outcome)
{
	/* Questions behind a capture that failed get its error, never an older image's answer. */
	if (outcome < 0 && makes_image(client->answering))
		while (client->queued > 0 && !makes_image(first_queued(client).type))
			drop_first_queued(client);
	if (client->queued > 0)
		return send_first_queued(client);
	client->answering = 0;
	client->outcome = outcome;
	return outcome;
}

static int on_record(struct rootscan_client *client, const struct rs_message *message)
{
	const struct rs_table *table = rs_wire_table(message->type);
	bool wanted = table && client->queued == 0;

	if (wanted &&
	    rs_decode(table, message->bytes, message->length, client->body, &client->error) < 0)
		return rs_client_break(client);
	client->record = (struct rootscan_record){ .type = message->type, .body = client->body };
	if (message->type == ROOTSCAN_RECORD_SUMMARY && end_answer(client, 0) < 0)
		return client->error.code;
	return wanted ? HAVE_RECORD : KEEP_READING;
}

int rootscan_fetching(struct rootscan_client *client)
{
	int rc = check_connected(client);

	if (rc < 0)
		return rc;
	if (!client->fetching)
		return rs_fail(
			&client->error, RS_EINVAL,
			"no file is being fetched; call rootscan_fetching() only from `fetch`");
	return rs_channel_send(&client->channel, RS_MESSAGE_FETCHING, NULL, -1, &client->error);
}

int rootscan_end_sampling(struct rootscan_client *client)
{
	int rc = check_connected(client);

	return rc < 0 ? rc : rs_client_send(client, RS_MESSAGE_ENOUGH, NULL, -1);
}

static int fetch_file(struct rootscan_client *client, const struct rs_need_file *need)
{
	const struct rootscan_wanted_file file = { need->path, need->build_id, need->build_id_size,
						   need->kind == RS_NEED_BINARY };

	client->fetching = client->fetch && need->build_id_size > 0;
	int fd = client->fetching ? client->fetch(client, &file, client->fetch_context) : -1;

	client->fetching = false;
	return fd < 0 ? -1 : fd;
}

static int take_file(struct rootscan_client *client, const struct rs_need_file *need,
		     struct rs_candidate *candidate)
{
	int *offered = need->kind == RS_NEED_INPUT && client->answering == RS_MESSAGE_OPEN
			       ? &client->input_fd
		       : need->kind == RS_NEED_OUTPUT && client->answering == RS_MESSAGE_RECORD
			       ? &client->output_fd
			       : NULL;

	if (offered) {
		int fd = *offered;

		*offered = -1;
		return fd;
	}
	if (need->kind == RS_NEED_SCRATCH)
		return client->answering == RS_MESSAGE_OPEN ? rs_open_scratch() : -1;
	/* Even for an answer that is being discarded: the daemon asks for each file only once. */
	return need->remote ? fetch_file(client, need)
			    : rs_open_debug_file(&client->places, need, candidate);
}

static int on_need_file(struct rootscan_client *client, const struct rs_message *message)
{
	struct rs_candidate candidate = { .path = "" };
	struct rs_need_file need;

	if (rs_message_decode(message, RS_MESSAGE_NEED_FILE, &need, &client->error) < 0)
		return rs_client_break(client);
	RS_AUTO_CLOSE int fd = take_file(client, &need, &candidate);

	/* To say that there is no such file would silently cost the answer its names. */
	if (fd == -EMFILE) {
		rs_error_set(&client->error, RS_ESYSTEM, EMFILE,
			     "cannot open the symbols of %.200s", need.path);
		return rs_client_break(client);
	}
	if (rs_client_send(client, RS_MESSAGE_FILE,
			   &(struct rs_found_file){ candidate.path, candidate.error }, fd) < 0)
		return rs_client_break(client);
	return KEEP_READING;
}

static int read_message(struct rootscan_client *client)
{
	struct rs_message message;
	int rc = rs_client_receive(client, client->nonblocking ? 0 : RS_WAIT_FOREVER, &message);

	if (rc < 0)
		return rc == RS_EAGAIN ? rc : rs_client_break(client);
	if (rs_wire_is_record(message.type))
		return on_record(client, &message);
	if (message.type == RS_MESSAGE_NEED_FILE)
		return on_need_file(client, &message);
	if (message.type == RS_MESSAGE_ERROR)
		return end_answer(client, rs_client_take_error(client, &message));
	/* It may expect a reply, so to skip it could leave both sides waiting. */
	rs_error_set(&client->error, RS_EPROTOCOL, 0,
		     "the daemon sent an unexpected message of type %#x; upgrade librootscan",
		     message.type);
	return rs_client_break(client);
}

int rootscan_next(struct rootscan_client *client, const struct rootscan_record **record)
{
	int rc = check_connected(client);

	if (record)
		*record = NULL;
	if (rc < 0)
		return rc;
	if (!record)
		return rs_fail(&client->error, RS_EINVAL,
			       "rootscan_next() got NULL; give it a place for the record");
	if (!client->asked)
		return rs_fail(&client->error, RS_EINVAL,
			       "there is no answer to read; capture a process and ask first");
	if (!client->answering)
		return client->outcome;
	do
		rc = read_message(client);
	while (rc == KEEP_READING);
	if (rc == HAVE_RECORD)
		*record = &client->record;
	return rc;
}

int rs_client_await(struct rootscan_client *client,
		    void (*take)(const struct rootscan_record *record, void *context),
		    void *context)
{
	bool nonblocking = client->nonblocking;
	const struct rootscan_record *record;
	int rc;

	client->nonblocking = false;
	while ((rc = rootscan_next(client, &record)) > 0)
		if (take)
			take(record, context);
	client->nonblocking = nonblocking;
	return rc;
}
