/* What a tracer grants an analyser that keeps to no policy. */
#include "daemon/tracer.h"

#include <sys/socket.h>

#include "tests/support/target.h"
#include "tests/support/test.h"

struct plea {
	bool client_holds;
	uint64_t flags;
	enum rs_link_type type; /* what the analyser sends after every capture */
	bool hold;
	uint64_t captures; /* that it gets */
};

static const struct plea *plea;

/* Counts the captures in its memo, and tells the client of each. */
static void insist(const struct rs_handover *handover)
{
	struct rs_memo memo = { { handover->memo.words[0] + 1 } };
	struct rs_link_recapture again = { .memo = &memo, .memo_count = 1, .hold = plea->hold };
	struct rootscan_progress count = { "capture", memo.words[0], handover->summary.stops };
	struct rs_message reply;
	struct rs_error err;

	rs_channel_send(handover->client, ROOTSCAN_RECORD_PROGRESS, &count, -1, &err);
	if (plea->type == RS_LINK_RELEASE)
		rs_link_send(handover->link, RS_LINK_RELEASE, &(struct rs_link_release){ 0 }, &err);
	else
		rs_link_send(handover->link, RS_LINK_RECAPTURE, &again, &err);
	rs_channel_receive(handover->link, RS_WAIT_FOREVER, &reply, &err);
}

static void close_channel(void *channel)
{
	rs_channel_close(channel);
}

static struct rs_channel *connect_to_tracer(void)
{
	struct rs_channel *channel = defer(close_channel, allocate(sizeof *channel));
	struct rs_settings settings = RS_PRIVATE_SETTINGS;
	struct rs_message hello;
	struct rs_error err;
	int ends[2];

	settings.analyser = insist;
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	if (process_fork()->pid == 0)
		_exit(rs_tracer_serve(ends[1], -1, &settings, (struct rs_account){ 0 }));
	close(ends[1]);
	assert_int_equal(rs_channel_open(channel, ends[0], &err), RS_OK);
	assert_int_equal(rs_channel_send(channel, RS_MESSAGE_HELLO, &rs_own_hello, -1, &err),
			 RS_OK);
	assert_int_equal(rs_channel_receive(channel, RS_WAIT_FOREVER, &hello, &err), RS_OK);
	return channel;
}

static void the_tracer_refuses_in_the_end(void **state)
{
	struct rootscan_progress count = { 0 };
	struct rs_wire_error refusal;
	struct rs_message message;
	struct rs_error err;

	plea = *state;
	struct rs_channel *tracer = connect_to_tracer();
	/* Only now, or the tracer would keep its stdin open. */
	struct target *target = target_start("one_leak");
	struct rs_capture_request request = { .pid = target->pid,
					      .hold = plea->client_holds,
					      .opts = { .flags = plea->flags,
							.max_pause_us = 10 * PATIENCE_US } };

	assert_int_equal(rs_channel_send(tracer, RS_MESSAGE_CAPTURE, &request, -1, &err), RS_OK);
	for (uint64_t captures = 1;; captures++) {
		assert_int_equal(rs_channel_receive(tracer, RS_WAIT_FOREVER, &message, &err),
				 RS_OK);
		if (message.type != ROOTSCAN_RECORD_PROGRESS)
			break;
		assert_int_equal(rs_message_decode(&message, message.type, &count, &err), RS_OK);
		assert_int_equal(count.done, captures);
		assert_in_range(count.total, captures, UINT32_MAX);
		assert_in_range(captures, 1, plea->captures);
	}
	assert_int_equal(count.done, plea->captures);
	assert_int_equal(rs_message_decode(&message, RS_MESSAGE_ERROR, &refusal, &err), RS_OK);
	assert_int_equal(refusal.code, RS_EPROTOCOL);
	target_finish(target); /* which a process that is still held would not */
}

#define PLEA(name, ...) \
	live_test_with(name, the_tracer_refuses_in_the_end, (&(struct plea){ __VA_ARGS__ }))

int main(void)
{
	const struct CMUnitTest tests[] = {
		PLEA("endless captures", .type = RS_LINK_RECAPTURE, .captures = 24),
		PLEA("endless holds that it never ends", .flags = ROOTSCAN_CAPTURE_PRECISE,
		     .type = RS_LINK_RECAPTURE, .hold = true, .captures = 24),
		PLEA("a hold without precise roots", .type = RS_LINK_RECAPTURE, .hold = true,
		     .captures = 1),
		PLEA("a capture in the client's hold", .client_holds = true,
		     .type = RS_LINK_RECAPTURE, .captures = 1),
		PLEA("the end of the client's hold", .client_holds = true, .type = RS_LINK_RELEASE,
		     .captures = 1),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
