/* Messages over a Unix stream socket, batched in both directions.
 *
 * Only rs_channel_open() allocates, and nothing locks, so a process may use a channel while its
 * other threads are stopped. The rest call only sendmsg, recvmsg, poll, close, munmap and the
 * clock. No call raises SIGPIPE or fails with EINTR. RS_EDAEMON means that the peer has gone. */
#pragma once

#include "protocol/wire.h"

enum {
	RS_WAIT_FOREVER = -1
};

/* A received message. It and what is decoded from it last until the channel's next receive. */
struct rs_message {
	uint32_t type;
	uint32_t length;
	const void *bytes; /* with the header */
	int fd;            /* or -1; the channel closes it unless rs_channel_take_fd() is called */
};

struct rs_channel {
	int fd;
	/* How long a peer may take nothing before a send fails with RS_ELIMIT. Open sets it to
	 * RS_WAIT_FOREVER. After any failed send, all later ones fail. */
	int send_timeout_ms;
	/* If set, is told when bytes begin to go out, and when whole messages have. */
	void (*while_sending)(bool sending);

	/* The rest is private. A zeroed channel is closed. */
	uint8_t *out;
	size_t out_used;
	bool send_failed;
	uint8_t *in;
	size_t in_start; /* of the next message */
	size_t in_end;
	int given_fd; /* of the message last received */
	int next_fd;  /* of the next message */
	int later_fd; /* of the message that holds the last byte read */
};

/* The channel owns `fd` from here on, and closes it even if this fails. */
int rs_channel_open(struct rs_channel *channel, int fd, struct rs_error *err);
/* Does not flush or shut down, so a forked child can drop its copy. May be repeated. */
void rs_channel_close(struct rs_channel *channel);

/* Add a message to the batch, which is sent once it has about 64 KiB. */
int rs_channel_put(struct rs_channel *channel, uint32_t type, const void *body,
		   struct rs_error *err);
int rs_channel_flush(struct rs_channel *channel, struct rs_error *err);

/* Send the batch and then a message, with a copy of `fd` unless that is -1. */
int rs_channel_send(struct rs_channel *channel, uint32_t type, const void *body, int fd,
		    struct rs_error *err);
int rs_channel_send_table(struct rs_channel *channel, const struct rs_table *table,
			  const void *body, int fd, struct rs_error *err);
/* The same for an ERROR that tells of `failure`, which may be `err` itself. */
int rs_channel_send_error(struct rs_channel *channel, const struct rs_error *failure,
			  struct rs_error *err);
/* The same for a message as another channel received it, with its descriptor. */
int rs_channel_forward(struct rs_channel *channel, const struct rs_message *message,
		       struct rs_error *err);

/* Gives 0 and the next message, or RS_EAGAIN if it is not whole within `timeout_ms`, which may be
 * 0 or RS_WAIT_FOREVER. Does not flush. */
int rs_channel_receive(struct rs_channel *channel, int timeout_ms, struct rs_message *message,
		       struct rs_error *err);
/* Receives the next message only if it has come and is of this type, and gives whether it did.
 * Either way, the last one is gone. */
bool rs_channel_skip(struct rs_channel *channel, uint32_t type);
/* True if a receive would end without reading. Ask before polling `fd`. */
bool rs_channel_has_message(const struct rs_channel *channel);
/* The last message's descriptor (close-on-exec), now the caller's to close; or -1. */
int rs_channel_take_fd(struct rs_channel *channel);

/* rs_decode() for a message that must be of the given type of wire.h. */
static inline int rs_message_decode(const struct rs_message *message, uint32_t type, void *body,
				    struct rs_error *err)
{
	return rs_decode(rs_wire_table(type), message->bytes, message->length, body, err);
}
