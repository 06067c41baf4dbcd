/* The input is what a peer sends. It passes through a channel in two pieces, and each message
 * through its table. What decodes must encode again, to a message that means the same. */
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>

#include "protocol/channel.h"
#include "tests/fuzz/fuzz.h"

static uint64_t encoded[2][RS_MAX_MESSAGE / sizeof(uint64_t)];

static void fill_field(const struct rs_field *field, uint8_t *body)
{
	static const char zeroes[RS_MAX_BODY];
	const void *pointer = field->kind == RS_FIELD_STRING ? "text" : zeroes;

	if (field->kind == RS_FIELD_STRING || field->kind == RS_FIELD_ARRAY)
		memcpy(body + field->offset, (const void *)&pointer, sizeof pointer);
	if (field->kind == RS_FIELD_ARRAY)
		memcpy(body + field->count_offset, &(size_t){ 1 }, sizeof(size_t));
}

void fuzz_prepare(void)
{
	for (uint32_t type = 0; type < RS_MESSAGE_INTERNAL; type++) {
		const struct rs_table *table = rs_wire_table(type);
		alignas(uint64_t) uint8_t body[RS_MAX_BODY] = { 0 };
		struct rs_error err;

		if (!table)
			continue;
		for (size_t i = 0; i < table->field_count; i++)
			fill_field(&table->fields[i], body);
		int length = rs_encode(table, body, encoded[0], sizeof encoded[0], &err);

		require(length > 0);
		fuzz_add_seed(encoded[0], (size_t)length);
	}
}

static void decode(const struct rs_message *message)
{
	const struct rs_table *table = rs_wire_table(message->type);
	/* In a block of its own, where the sanitizer sees a read past its end. */
	RS_AUTO_FREE void *bytes = malloc(message->length);
	alignas(uint64_t) uint8_t body[RS_MAX_BODY];
	struct rs_error err;

	require(bytes && message->length >= sizeof(struct rs_header));
	memcpy(bytes, message->bytes, message->length);
	if (!table || rs_decode(table, bytes, message->length, body, &err) < 0)
		return;
	if (message->type == RS_MESSAGE_HELLO)
		rs_wire_agree(&rs_own_hello, (const void *)body, &err);
	int length = rs_encode(table, body, encoded[0], sizeof encoded[0], &err);

	require(length > 0 && rs_decode(table, encoded[0], (size_t)length, body, &err) >= 0);
	require(rs_encode(table, body, encoded[1], sizeof encoded[1], &err) == length);
	require(memcmp(encoded[0], encoded[1], (size_t)length) == 0);
}

/* False once the channel has refused the stream. */
static bool feed(struct rs_channel *channel, int peer, const uint8_t *data, size_t size)
{
	struct rs_message message;
	struct rs_error err;
	int status;

	require(send(peer, data, size, MSG_DONTWAIT) == (ssize_t)size);
	while ((status = rs_channel_receive(channel, 0, &message, &err)) == 0)
		decode(&message);
	return status == RS_EAGAIN;
}

void fuzz_one(const uint8_t *data, size_t size)
{
	size_t cut = size ? data[size - 1] * size / 256 : 0;
	struct rs_channel channel = { 0 };
	struct rs_error err;
	int ends[2];

	require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	require(rs_channel_open(&channel, ends[0], &err) == 0);
	if (feed(&channel, ends[1], data, cut))
		feed(&channel, ends[1], data + cut, size - cut);
	rs_channel_close(&channel);
	close(ends[1]);
}
