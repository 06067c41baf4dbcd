/* The codec, on a message with every kind of field, and on the same message a release earlier. */
#include "tests/unit/unit.h"

#include "base/codec.h"

struct sample {
	uint64_t wide;
	uint32_t narrow;
	int32_t negative;
	uint64_t flags;
	uint64_t choice;
	const char *text;
	const uint16_t *items;
	size_t item_count;
};

static const struct rs_constant flags[] = { { 1, "a", "" }, { 4, "b", "" }, { 0 } };
static const struct rs_constant choices[] = {
	{ 0, "a", "" }, { 1, "b", "" }, { 2, "c", "" }, { 0 }
};

#define OLD_ROWS RS_NUMBER(struct sample, wide), RS_NUMBER(struct sample, narrow)

static const struct rs_table current = {
	.type = 0x77,
	.name = "SAMPLE",
	.request = true,
	RS_LAYOUT(struct sample, OLD_ROWS, RS_NUMBER(struct sample, negative),
		  RS_FIELD(struct sample, flags, .kind = RS_FIELD_FLAGS, .constants = flags),
		  RS_FIELD(struct sample, choice, .kind = RS_FIELD_CHOICE, .constants = choices),
		  RS_STRING(struct sample, text), RS_ITEMS(struct sample, items, item_count))
};
static const struct rs_table older = { .type = 0x77,
				       .name = "SAMPLE",
				       RS_LAYOUT(struct sample, OLD_ROWS) };

static const struct sample example = {
	0x0102030405060708, 0xfffffffe, -2, 5, 2, "8 bytes!", (const uint16_t[]){ 1, 2, 3 }, 3
};

static const _Alignas(RS_WIRE_WORD) char golden[] = "\x60\0\0\0\x77\0\0\0"
						    "\x08\x07\x06\x05\x04\x03\x02\x01"
						    "\xfe\xff\xff\xff\0\0\0\0"
						    "\xfe\xff\xff\xff\xff\xff\xff\xff"
						    "\x05\0\0\0\0\0\0\0"
						    "\x02\0\0\0\0\0\0\0"
						    "\x08\0\0\0\0\0\0\0"
						    "8 bytes!"
						    "\0\0\0\0\0\0\0\0"
						    "\x03\0\0\0\0\0\0\0"
						    "\x02\0\0\0\0\0\0\0"
						    "\x01\0\x02\0\x03\0\0\0";

/* Indices of its words. */
enum {
	NARROW = 2,
	NEGATIVE,
	FLAGS,
	CHOICE,
	TEXT_LENGTH,
	TEXT,
	TEXT_END,
	COUNT,
	ITEM_SIZE,
	ITEMS,
	WORDS
};

static const size_t golden_length = sizeof golden - 1;
static uint64_t buffer[RS_MAX_MESSAGE / RS_WIRE_WORD + 1];
static struct rs_error err;

/* In a block of its exact size, so that ASan sees any read past the end. */
static uint64_t *golden_cut_to(size_t length)
{
	uint32_t claimed = (uint32_t)length;
	uint64_t *message = memcpy(allocate(length), golden, length);

	return memcpy(message, &claimed, rs_min(sizeof claimed, length));
}

static size_t encode(const struct rs_table *table, const struct sample *sample)
{
	int length = rs_encode(table, sample, buffer, sizeof buffer, &err);

	assert_true(length > 0);
	return (size_t)length;
}

static void the_bytes_are_as_specified(void **state)
{
	(void)state;
	memset(buffer, 0xee, golden_length);
	assert_int_equal(encode(&current, &example), golden_length);
	assert_memory_equal(buffer, golden, golden_length);
}

static void samples_survive_a_round_trip(void **state)
{
	uint16_t items[20];

	(void)state;
	for (int round = 0; round < 1000; round++) {
		struct sample got;
		struct sample sent = { random_word(),
				       (uint32_t)random_word(),
				       (int32_t)random_word(),
				       random_word() & 5,
				       random_below(3),
				       format("%.*s", (int)random_below(20),
					      "\xff\n\x1b any text at all"),
				       items,
				       random_below(RS_COUNT(items)) };

		for (size_t i = 0; i < sent.item_count; i++)
			items[i] = (uint16_t)random_word();
		assert_int_equal(rs_decode(&current, buffer, encode(&current, &sent), &got, &err),
				 0);
		assert_memory_equal(&got, &sent, offsetof(struct sample, text));
		assert_string_equal(got.text, sent.text);
		assert_int_equal(got.item_count, sent.item_count);
		assert_memory_equal(got.items, items, sent.item_count * sizeof *items);
	}
}

static void a_message_may_end_only_between_fields(void **state)
{
	struct sample got;

	(void)state;
	for (size_t length = 0; length <= golden_length; length++) {
		size_t words = length / RS_WIRE_WORD;
		bool between = length > 0 && length % RS_WIRE_WORD == 0 &&
			       (words <= TEXT_LENGTH || words == COUNT || words == WORDS);

		assert_int_equal(rs_decode(&current, golden_cut_to(length), length, &got, &err),
				 between ? RS_OK : RS_EPROTOCOL);
	}
	assert_failure(rs_decode(&current, golden, RS_WIRE_WORD, &got, &err), &err, RS_EPROTOCOL,
		       "(length)");
}

static void fields_that_an_older_peer_lacks_are_empty(void **state)
{
	struct sample got = example;

	(void)state;
	assert_int_equal(rs_decode(&current, buffer, encode(&older, &example), &got, &err), 0);
	assert_int_equal(got.narrow, example.narrow);
	assert_int_equal(got.flags, 0);
	assert_string_equal(got.text, "");
	assert_null(got.items);
	assert_int_equal(got.item_count, 0);
}

static void newer_fields_are_ignored_in_records_but_not_in_requests(void **state)
{
	struct rs_table request = older;
	struct sample got;

	(void)state;
	assert_int_equal(rs_decode(&older, golden, golden_length, &got, &err), 0);
	assert_int_equal(got.wide, example.wide);
	request.request = true;
	assert_failure(rs_decode(&request, golden, golden_length, &got, &err), &err, RS_EINVAL,
		       "upgrade rootscand");
	assert_int_equal(rs_decode(&request, buffer,
				   encode(&current, &(struct sample){ .wide = 9 }), &got, &err),
			 0);
	assert_int_equal(got.wide, 9);
}

static void malformed_fields_are_named(void **state)
{
	const struct {
		size_t index;
		uint64_t word;
		enum rs_status code;
		const char *words;
	} cases[] = {
		{ 0, UINT64_C(0x7800000060), RS_EPROTOCOL, "type 0x78" },
		{ NARROW, UINT64_C(1) << 32, RS_EPROTOCOL, "(narrow)" },
		{ NEGATIVE, UINT32_MAX, RS_EPROTOCOL, "(negative)" },
		{ FLAGS, 7, RS_EINVAL, "0x2 in `flags`" },
		{ CHOICE, 3, RS_EINVAL, "0x3 in `choice`" },
		{ TEXT_LENGTH, UINT64_MAX, RS_EPROTOCOL, "(text)" },
		{ TEXT_LENGTH, 0, RS_EPROTOCOL, "(text)" },
		{ TEXT, 'a', RS_EPROTOCOL, "(text)" },
		{ TEXT_END, 'a', RS_EPROTOCOL, "(text)" },
		{ COUNT, 5, RS_EPROTOCOL, "(items)" },
		{ COUNT, (UINT64_C(1) << 63) + 1, RS_EPROTOCOL, "(items)" },
		{ ITEM_SIZE, 1, RS_EPROTOCOL, "(items)" },
	};
	struct sample got;

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		uint64_t *message = golden_cut_to(golden_length);

		message[cases[i].index] = cases[i].word;
		assert_failure(rs_decode(&current, message, golden_length, &got, &err), &err,
			       cases[i].code, cases[i].words);
	}
}

static void what_is_decoded_lies_within_the_message(void **state)
{
	size_t accepted = 0;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		uint64_t *message = golden_cut_to(golden_length);
		struct sample got;

		for (int i = 0; i < 2; i++)
			message[random_below(WORDS)] =
				random_of(0, random_below(40), -random_below(9), random_word());
		if (rs_decode(&current, message, golden_length, &got, &err) < 0)
			continue;
		accepted++;
		assert_true(got.text + strlen(got.text) < (const char *)(message + WORDS));
		assert_true(!got.items ||
			    got.items + got.item_count <= (const uint16_t *)(message + WORDS));
	}
	assert_true(accepted > 100);
}

static void encoding_respects_its_limits(void **state)
{
	struct sample large = { .items = allocate(RS_MAX_MESSAGE) };

	(void)state;
	for (size_t room = 0; room < golden_length; room++)
		assert_int_equal(rs_encode(&current, &example, allocate(room), room, &err),
				 RS_ELIMIT);
	large.item_count = (RS_MAX_MESSAGE - encode(&current, &large)) / sizeof *large.items;
	assert_int_equal(encode(&current, &large), RS_MAX_MESSAGE);
	large.item_count++;
	assert_failure(rs_encode(&current, &large, buffer, sizeof buffer, &err), &err, RS_ELIMIT,
		       "`items` does not fit");
	large.items = NULL;
	assert_failure(rs_encode(&current, &large, buffer, sizeof buffer, &err), &err, RS_EINVAL,
		       "`items` is NULL");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(the_bytes_are_as_specified),
		live_test(samples_survive_a_round_trip),
		live_test(a_message_may_end_only_between_fields),
		live_test(fields_that_an_older_peer_lacks_are_empty),
		live_test(newer_fields_are_ignored_in_records_but_not_in_requests),
		live_test(malformed_fields_are_named),
		live_test(what_is_decoded_lies_within_the_message),
		live_test(encoding_respects_its_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
