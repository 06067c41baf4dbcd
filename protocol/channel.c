#include "protocol/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "protocol/deadline.h"

enum {
	BATCH_SIZE = 64 << 10,
	BUFFER_SIZE = RS_MAX_MESSAGE + BATCH_SIZE,
	BOTH_BUFFERS_SIZE = 2 * BUFFER_SIZE,
};

/* Padding leaves room for a second descriptor; the kernel closes any beyond that. */
union fd_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int rs_channel_open(struct rs_channel *channel, int fd, struct rs_error *err)
{
	uint8_t *buffers = mmap(NULL, BOTH_BUFFERS_SIZE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*channel = (struct rs_channel){ .fd = -1, .given_fd = -1, .next_fd = -1, .later_fd = -1 };
	if (buffers == MAP_FAILED) {
		close(fd);
		return rs_fail_memory(err);
	}
	channel->fd = fd;
	channel->send_timeout_ms = RS_WAIT_FOREVER;
	channel->out = buffers;
	channel->in = buffers + BUFFER_SIZE;
	return 0;
}

void rs_channel_close(struct rs_channel *channel)
{
	if (!channel->out)
		return;
	munmap(channel->out, BOTH_BUFFERS_SIZE);
	channel->out = channel->in = NULL;
	rs_close(&channel->fd);
	rs_close(&channel->given_fd);
	rs_close(&channel->next_fd);
	rs_close(&channel->later_fd);
}

static int fail_transfer(int os_error, struct rs_error *err)
{
	if (os_error == EPIPE || os_error == ECONNRESET)
		return rs_fail(err, RS_EDAEMON, "the other end closed the connection");
	return rs_fail_os(err, os_error, "cannot use the connection");
}

/* ---- Sending ---- */

static ssize_t send_some(int socket_fd, const uint8_t *bytes, size_t length, int fd)
{
	union fd_control control = { .bytes = { 0 } };
	struct iovec part = { .iov_base = (void *)bytes, .iov_len = length };
	struct msghdr header = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd >= 0) {
		header.msg_control = control.bytes;
		header.msg_controllen = sizeof control.bytes;
		control.header.cmsg_len = CMSG_LEN(sizeof fd);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof fd);
	}
	return sendmsg(socket_fd, &header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static int await_room(const struct rs_channel *channel, struct rs_error *err)
{
	int ready =
		rs_poll_until(channel->fd, POLLOUT, rs_deadline_after(channel->send_timeout_ms));

	if (ready < 0)
		return fail_transfer(errno, err);
	if (ready == 0)
		return rs_fail(err, RS_ELIMIT,
			       "the other end has read nothing for %d ms; check that it is running",
			       channel->send_timeout_ms);
	return 0;
}

static int send_all(struct rs_channel *channel, const uint8_t *bytes, size_t length, int fd,
		    struct rs_error *err)
{
	int rc = 0;

	/* Half a message may have gone, and whatever followed it would be misread. */
	if (channel->send_failed)
		return rs_fail(err, RS_EDAEMON, "the connection broke earlier");
	if (channel->while_sending)
		channel->while_sending(true);
	while (length > 0 && rc == 0) {
		ssize_t sent = send_some(channel->fd, bytes, length, fd);

		if (sent > 0) {
			bytes += sent;
			length -= (size_t)sent;
			fd = -1;
		} else if (errno == EAGAIN) {
			rc = await_room(channel, err);
		} else if (errno != EINTR) {
			rc = fail_transfer(errno, err);
		}
	}
	channel->send_failed = rc < 0;
	if (channel->while_sending)
		channel->while_sending(false);
	return rc;
}

static int flush_with(struct rs_channel *channel, int fd, struct rs_error *err)
{
	size_t length = channel->out_used;

	channel->out_used = 0;
	return send_all(channel, channel->out, length, fd, err);
}

int rs_channel_flush(struct rs_channel *channel, struct rs_error *err)
{
	return flush_with(channel, -1, err);
}

/* The batch is below BATCH_SIZE between calls, so the largest message fits behind it. */
static int append(struct rs_channel *channel, const struct rs_table *table, const void *body,
		  struct rs_error *err)
{
	if (!table)
		return rs_fail(err, RS_EINVAL, "a message has no table; report this as a bug");
	int length = rs_encode(table, body, channel->out + channel->out_used, RS_MAX_MESSAGE, err);

	if (length < 0)
		return length;
	channel->out_used += (size_t)length;
	return 0;
}

int rs_channel_put(struct rs_channel *channel, uint32_t type, const void *body,
		   struct rs_error *err)
{
	int rc = append(channel, rs_wire_table(type), body, err);

	if (rc == 0 && (channel->out_used >= BATCH_SIZE || channel->send_failed))
		return rs_channel_flush(channel, err);
	return rc;
}

int rs_channel_send_table(struct rs_channel *channel, const struct rs_table *table,
			  const void *body, int fd, struct rs_error *err)
{
	int rc = fd >= 0 ? rs_channel_flush(channel, err) : 0; /* .assume.fd-ends-read */

	if (rc == 0)
		rc = append(channel, table, body, err);
	return rc < 0 ? rc : flush_with(channel, fd, err);
}

int rs_channel_send(struct rs_channel *channel, uint32_t type, const void *body, int fd,
		    struct rs_error *err)
{
	return rs_channel_send_table(channel, rs_wire_table(type), body, fd, err);
}

int rs_channel_send_error(struct rs_channel *channel, const struct rs_error *failure,
			  struct rs_error *err)
{
	struct rs_wire_error error = { .code = failure->code, .message = failure->message };

	return rs_channel_send(channel, RS_MESSAGE_ERROR, &error, -1, err);
}

int rs_channel_forward(struct rs_channel *channel, const struct rs_message *message,
		       struct rs_error *err)
{
	int rc = rs_channel_flush(channel, err);

	return rc < 0 ? rc : send_all(channel, message->bytes, message->length, message->fd, err);
}

/* ---- Receiving ---- */

static bool is_possible_length(uint32_t length)
{
	return length >= sizeof(struct rs_header) && length <= RS_MAX_MESSAGE &&
	       length % RS_WIRE_WORD == 0;
}

static struct rs_header next_header(const struct rs_channel *channel)
{
	struct rs_header header;

	memcpy(&header, channel->in + channel->in_start, sizeof header);
	return header;
}

bool rs_channel_has_message(const struct rs_channel *channel)
{
	size_t buffered = channel->in_end - channel->in_start;

	if (buffered < sizeof(struct rs_header))
		return false;
	uint32_t length = next_header(channel).length;

	return length <= buffered || !is_possible_length(length);
}

/* A message has one descriptor at most. */
static void keep_first(int *kept, int fd)
{
	if (*kept < 0)
		*kept = fd;
	else
		rs_close(&fd);
}

/* .assume.fd-ends-read: a read from a Unix stream ends within the bytes that were sent with a
 * descriptor. Such a send holds one message only, so the descriptor is that of the message with
 * the last byte read. Were that false, a FILE could seem to have come without its descriptor. */
static void collect_fds(struct rs_channel *channel, const union fd_control *control, size_t length)
{
	if (length < CMSG_LEN(0) || control->header.cmsg_level != SOL_SOCKET ||
	    control->header.cmsg_type != SCM_RIGHTS)
		return;
	length = rs_min(length, control->header.cmsg_len);
	for (size_t at = CMSG_LEN(0); at + sizeof(int) <= length; at += sizeof(int)) {
		int fd;

		memcpy(&fd, control->bytes + at, sizeof fd);
		keep_first(&channel->later_fd, fd);
	}
}

/* Only the beginning of one message is buffered: it holds the last byte read. */
static void prepare_to_read(struct rs_channel *channel)
{
	keep_first(&channel->next_fd, channel->later_fd);
	channel->later_fd = -1;
	channel->in_end -= channel->in_start;
	if (channel->in_start > 0)
		memmove(channel->in, channel->in + channel->in_start, channel->in_end);
	channel->in_start = 0;
}

static ssize_t read_some(struct rs_channel *channel)
{
	union fd_control control;
	/* A batch at a time stays in the cache, and fits behind any unfinished message. */
	struct iovec part = { .iov_base = channel->in + channel->in_end, .iov_len = BATCH_SIZE };
	struct msghdr header = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = control.bytes,
				 .msg_controllen = sizeof control.bytes };
	ssize_t got = recvmsg(channel->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (got > 0) {
		channel->in_end += (size_t)got;
		collect_fds(channel, &control, header.msg_controllen);
	}
	return got;
}

static int await_message(struct rs_channel *channel, int timeout_ms, struct rs_error *err)
{
	uint64_t deadline = rs_deadline_after(timeout_ms);

	do {
		prepare_to_read(channel);
		ssize_t got = read_some(channel);

		if (got == 0)
			return fail_transfer(EPIPE, err);
		if (got > 0 || errno == EINTR)
			continue;
		int ready = errno == EAGAIN ? rs_poll_until(channel->fd, POLLIN, deadline) : -1;

		if (ready < 0)
			return fail_transfer(errno, err);
		if (ready == 0)
			return rs_fail(err, RS_EAGAIN, "no message has come yet");
	} while (!rs_channel_has_message(channel));
	return 0;
}

int rs_channel_receive(struct rs_channel *channel, int timeout_ms, struct rs_message *message,
		       struct rs_error *err)
{
	rs_close(&channel->given_fd);
	int rc = rs_channel_has_message(channel) ? 0 : await_message(channel, timeout_ms, err);

	if (rc < 0)
		return rc;
	struct rs_header header = next_header(channel);

	if (!is_possible_length(header.length))
		return rs_fail(err, RS_EPROTOCOL,
			       "a message claims a length of %u bytes; check that both ends of the "
			       "socket are rootscan",
			       header.length);
	const uint8_t *bytes = channel->in + channel->in_start;

	channel->in_start += header.length;
	channel->given_fd = channel->next_fd;
	channel->next_fd = -1;
	if (channel->in_start == channel->in_end) { /* .assume.fd-ends-read */
		keep_first(&channel->given_fd, channel->later_fd);
		channel->later_fd = -1;
	}
	*message = (struct rs_message){ header.type, header.length, bytes, channel->given_fd };
	return 0;
}

bool rs_channel_skip(struct rs_channel *channel, uint32_t type)
{
	struct rs_message message;
	struct rs_error ignored;

	return (rs_channel_has_message(channel) || await_message(channel, 0, &ignored) == 0) &&
	       next_header(channel).type == type &&
	       rs_channel_receive(channel, 0, &message, &ignored) == 0;
}

int rs_channel_take_fd(struct rs_channel *channel)
{
	int fd = channel->given_fd;

	channel->given_fd = -1;
	return fd;
}
