/* The inside of a client. answer.c holds the conversation, and the other files build on it. */
#pragma once

#include "libclient/debug_files.h"
#include "libclient/private_daemon.h"
#include "protocol/channel.h"

/* All the memory that a client will need is here or in its channel from the start. */
struct rootscan_client {
	struct rs_channel channel;
	struct rs_private_daemon daemon;
	pid_t owner; /* a forked child's copy must not end the connection */
	bool nonblocking;
	struct rs_debug_places places;
	int (*fetch)(struct rootscan_client *, const struct rootscan_wanted_file *, void *);
	void *fetch_context;
	bool fetching;
	int input_fd; /* these two wait until the daemon asks for them; or -1 */
	int output_fd;

	struct rs_error error;
	struct rs_error breakage; /* why the connection is of no more use, unless its code is 0 */

	uint32_t answering; /* the request whose answer is arriving, or 0 */
	int outcome;        /* what rootscan_next() gives while there is none */
	bool asked;
	struct rootscan_record record;
	_Alignas(max_align_t) uint8_t body[RS_MAX_BODY];

	/* Requests wait here until the answer before them has ended, since a daemon in mid-answer
	 * expects only FILE. The largest capture and the largest question fit together. */
	size_t queued;
	_Alignas(RS_WIRE_WORD) uint8_t queue[2 * RS_MAX_MESSAGE];
};

/* Copies a caller's options, of whatever release, over the `size` bytes of `ours`. Refuses a NULL
 * client. */
int rs_copy_options(struct rootscan_client *client, void *ours, size_t size, const void *theirs);

/* Sends or queues a request, whose answer rootscan_next() then gives. */
int rs_client_request(struct rootscan_client *client, uint32_t type, const void *body);

/* Reads the answer to its end, waiting even if the client otherwise does not. */
int rs_client_await(struct rootscan_client *client,
		    void (*take)(const struct rootscan_record *record, void *context),
		    void *context);

/* Sends a message at once. If the daemon has hung up, that is left for the next receive to find,
 * since it may have said why. */
int rs_client_send(struct rootscan_client *client, uint32_t type, const void *body, int fd);

/* rs_channel_receive(), with the cause and the fix if the daemon has gone. */
int rs_client_receive(struct rootscan_client *client, int timeout_ms, struct rs_message *message);

/* Makes the daemon's ERROR the client's error, and gives its code. */
int rs_client_take_error(struct rootscan_client *client, const struct rs_message *message);

void rs_client_hang_up(const struct rootscan_client *client);

/* Ends the connection over the client's error, which every later call then gives. */
int rs_client_break(struct rootscan_client *client);
