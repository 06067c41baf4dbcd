/* The cursor never reads past its end, and a failed step consumes nothing. */
#include "tests/unit/unit.h"

#include <inttypes.h>

#include "base/cursor.h"

/* Without the terminator, so that ASan sees any step past the end. */
static struct rs_cursor over(const char *text)
{
	return rs_cursor_over(memcpy(allocate(strlen(text)), text, strlen(text)), strlen(text));
}

static void assert_holds(struct rs_cursor cursor, const char *text)
{
	assert_string_equal(format("%.*s", (int)cursor.left, (const char *)cursor.at), text);
}

static void steps_are_bounded(void **state)
{
	struct rs_cursor in = over("0123456789abcde");
	uint64_t wide = 0;
	uint32_t narrow = 0;

	(void)state;
	assert_false(rs_cursor_skip(&in, SIZE_MAX));
	assert_false(rs_cursor_skip(&in, 16));
	assert_true(rs_cursor_u64(&in, &wide));
	assert_false(rs_cursor_u64(&in, &wide));
	assert_int_equal(wide, 0x3736353433323130);
	assert_true(rs_cursor_copy(&in, &narrow, sizeof narrow));
	assert_false(rs_cursor_copy(&in, &narrow, sizeof narrow));
	assert_int_equal(narrow, 0x62613938);
	assert_false(rs_cursor_literal(&in, "cdef"));
	assert_false(rs_cursor_literal(&in, "cx"));
	assert_true(rs_cursor_literal(&in, "cde"));
	assert_int_equal(in.left, 0);
}

static void a_cursor_over_null_is_empty(void **state)
{
	struct rs_cursor in = rs_cursor_over(NULL, 0);
	struct rs_cursor part;
	uint64_t value;

	(void)state;
	assert_true(rs_cursor_copy(&in, NULL, 0));
	assert_false(rs_cursor_until(&in, '\n', &part));
	assert_false(rs_cursor_literal(&in, "x"));
	assert_false(rs_cursor_number(&in, 10, &value));
}

static void splitting_keeps_empty_and_unfinished_parts(void **state)
{
	const char *const parts[] = { "", "one", "", "two" };
	struct rs_cursor in = over(":one::two");
	struct rs_cursor part = { 0 };

	(void)state;
	for (size_t i = 0; i < RS_COUNT(parts); i++) {
		assert_true(rs_cursor_until(&in, ':', &part));
		assert_holds(part, parts[i]);
	}
	assert_false(rs_cursor_until(&in, ':', &part));
}

static void check_number(const char *text, unsigned base, uint64_t expected, const char *rest)
{
	struct rs_cursor in = over(text);
	uint64_t value;

	assert_true(rs_cursor_number(&in, base, &value));
	assert_int_equal(value, expected);
	assert_holds(in, rest);
}

static void printed_numbers_read_back(void **state)
{
	(void)state;
	for (int round = 0; round < 500; round++) {
		uint64_t value = random_of(0, UINT64_MAX, random_word() >> random_below(64));

		check_number(format("%" PRIo64 "8", value), 8, value, "8");
		check_number(format(" \t%" PRIu64 "a", value), 10, value, "a");
		check_number(format("%020" PRIx64, value), 16, value, "");
	}
}

static void bad_numbers_are_refused(void **state)
{
	const char *const texts[] = {
		"", "  ", "-1", "x1", "\n1", "18446744073709551616", "184467440737095516150"
	};
	uint64_t value;

	(void)state;
	for (size_t i = 0; i < RS_COUNT(texts); i++) {
		struct rs_cursor in = over(texts[i]);

		assert_false(rs_cursor_number(&in, 10, &value));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(steps_are_bounded),
		live_test(a_cursor_over_null_is_empty),
		live_test(splitting_keeps_empty_and_unfinished_parts),
		live_test(printed_numbers_read_back),
		live_test(bad_numbers_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
