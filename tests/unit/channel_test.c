/* Channels over a socket pair: framing, batching, descriptors, and peers that stall or go. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "protocol/channel.h"
#include "tests/support/process.h"

enum {
	STREAM_LENGTH = 3000,
	/* With the other fields of an ERROR, exactly the largest message. */
	LONGEST_TEXT = RS_MAX_MESSAGE - 3 * RS_WIRE_WORD - 1
};

static struct rs_channel sender;
static struct rs_channel receiver;
static struct rs_message message;
static struct rs_error err;

static void close_channel(void *channel)
{
	rs_channel_close(channel);
}

static int open_pair(void **state)
{
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	assert_int_equal(rs_channel_open(defer(close_channel, &sender), ends[0], &err), RS_OK);
	assert_int_equal(rs_channel_open(defer(close_channel, &receiver), ends[1], &err), RS_OK);
	return set_up(state);
}

static int receive_now(void)
{
	return rs_channel_receive(&receiver, 0, &message, &err);
}

static void write_raw(const void *bytes, size_t length)
{
	assert_int_equal(write(sender.fd, bytes, length), length);
}

static int put_text(const char *text)
{
	return rs_channel_put(&sender, RS_MESSAGE_ERROR, &(struct rs_wire_error){ RS_EBUSY, text },
			      &err);
}

/* The tail of `longest` that message `index` of the stream carries. */
static const char *text_of(const char *longest, size_t index)
{
	return index % 1000 == 500 ? longest : longest + LONGEST_TEXT - index * 37 % 301;
}

static void a_long_stream_arrives_in_order(void **state)
{
	const char *longest = format("%*s", LONGEST_TEXT, "end");
	struct process *child = process_fork();
	struct rs_wire_error got;

	(void)state;
	if (child->pid == 0) {
		for (size_t i = 0; i < STREAM_LENGTH; i++)
			put_text(text_of(longest, i));
		_exit(-rs_channel_flush(&sender, &err));
	}
	rs_channel_close(&sender);
	for (size_t i = 0; i < STREAM_LENGTH; i++) {
		assert_int_equal(rs_channel_receive(&receiver, RS_WAIT_FOREVER, &message, &err), 0);
		assert_int_equal(rs_message_decode(&message, RS_MESSAGE_ERROR, &got, &err), RS_OK);
		assert_string_equal(got.message, text_of(longest, i));
	}
	assert_int_equal(process_finish(child), 0);
	assert_int_equal(receive_now(), RS_EDAEMON);
}

static void a_batch_waits_for_its_flush(void **state)
{
	(void)state;
	assert_int_equal(put_text("one"), RS_OK);
	assert_int_equal(put_text(format("%*s", LONGEST_TEXT + 1, "")), RS_ELIMIT);
	assert_int_equal(put_text("two"), RS_OK);
	assert_int_equal(receive_now(), RS_EAGAIN);
	assert_int_equal(rs_channel_flush(&sender, &err), RS_OK);
	assert_int_equal(receive_now(), RS_OK);
	assert_true(rs_channel_has_message(&receiver));
	assert_int_equal(receive_now(), RS_OK);
	assert_false(rs_channel_has_message(&receiver));
}

static void a_message_may_come_a_byte_at_a_time(void **state)
{
	const uint8_t bytes[] = { 16, 0, 0, 0, 0x99, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8 };

	(void)state;
	for (size_t i = 0; i < sizeof bytes; i++) {
		assert_int_equal(receive_now(), RS_EAGAIN);
		write_raw(&bytes[i], 1);
	}
	assert_int_equal(receive_now(), RS_OK);
	assert_int_equal(message.type, 0x99);
	assert_int_equal(message.length, sizeof bytes);
	assert_memory_equal(message.bytes, bytes, sizeof bytes);
}

static void a_cut_message_is_never_delivered(void **state)
{
	(void)state;
	write_raw(&(struct rs_header){ 16, 1 }, sizeof(struct rs_header));
	rs_channel_close(&sender);
	assert_int_equal(receive_now(), RS_EDAEMON);
}

static void impossible_lengths_are_refused_at_once(void **state)
{
	const uint32_t lengths[] = { 0, 4, 12, RS_MAX_MESSAGE + RS_WIRE_WORD, UINT32_MAX };

	for (size_t i = 0; i < RS_COUNT(lengths); i++) {
		write_raw(&(struct rs_header){ lengths[i], 1 }, sizeof(struct rs_header));
		assert_failure(receive_now(), &err, RS_EPROTOCOL,
			       format("length of %u", lengths[i]));
		clean_up(state);
		open_pair(state);
	}
}

/* A file's size tells which message it was sent with. */
static void send_file_of_size(off_t size)
{
	RS_AUTO_CLOSE int fd = size ? memfd_create("sent", MFD_CLOEXEC) : -1;

	assert_true(size == 0 || ftruncate(fd, size) == 0);
	assert_int_equal(fd < 0 ? rs_channel_put(&sender, RS_MESSAGE_FETCHING, NULL, &err)
				: rs_channel_send(&sender, RS_MESSAGE_FETCHING, NULL, fd, &err),
			 RS_OK);
}

static void descriptors_stay_with_their_messages(void **state)
{
	off_t sizes[8];

	(void)state;
	for (int round = 0; round < 100; round++) {
		for (size_t i = 0; i < RS_COUNT(sizes); i++) {
			sizes[i] = (off_t)random_of(0, i + 1);
			send_file_of_size(sizes[i]);
		}
		assert_int_equal(rs_channel_flush(&sender, &err), RS_OK);
		for (size_t i = 0; i < RS_COUNT(sizes); i++) {
			assert_int_equal(receive_now(), RS_OK);
			assert_int_equal(message.fd < 0 ? 0 : lseek(message.fd, 0, SEEK_END),
					 sizes[i]);
		}
	}
}

static void only_a_taken_descriptor_stays_open(void **state)
{
	(void)state;
	send_file_of_size(1);
	send_file_of_size(2);
	assert_int_equal(receive_now(), RS_OK);
	RS_AUTO_CLOSE int taken = rs_channel_take_fd(&receiver);

	assert_int_equal(receive_now(), RS_OK);
	int left = message.fd;

	assert_int_equal(receive_now(), RS_EAGAIN);
	assert_int_equal(fcntl(taken, F_GETFD), FD_CLOEXEC);
	assert_int_equal(fcntl(left, F_GETFD), -1);
}

static void a_peer_that_reads_nothing_breaks_the_channel(void **state)
{
	(void)state;
	assert_int_equal(setsockopt(sender.fd, SOL_SOCKET, SO_SNDBUF, &(int){ 4096 }, sizeof(int)),
			 0);
	sender.send_timeout_ms = 1;
	assert_failure(put_text(format("%*s", LONGEST_TEXT, "")), &err, RS_ELIMIT,
		       "has read nothing");
	assert_int_equal(receive_now(), RS_EAGAIN);
	assert_failure(put_text("after half a message"), &err, RS_EDAEMON, "broke earlier");
}

static void a_vanished_peer_raises_no_signal(void **state)
{
	(void)state;
	rs_channel_close(&receiver);
	assert_int_equal(rs_channel_send(&sender, RS_MESSAGE_FETCHING, NULL, -1, &err), RS_EDAEMON);
}

#define channel_test(test) cmocka_unit_test_setup_teardown(test, open_pair, clean_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		channel_test(a_long_stream_arrives_in_order),
		channel_test(a_batch_waits_for_its_flush),
		channel_test(a_message_may_come_a_byte_at_a_time),
		channel_test(a_cut_message_is_never_delivered),
		channel_test(impossible_lengths_are_refused_at_once),
		channel_test(descriptors_stay_with_their_messages),
		channel_test(only_a_taken_descriptor_stays_open),
		channel_test(a_peer_that_reads_nothing_breaks_the_channel),
		channel_test(a_vanished_peer_raises_no_signal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
