/* Reading /proc/PID/maps, and finding mappings and areas in it. */
#include "tests/unit/unit.h"

#include <sys/sysmacros.h>

#include "libimage/mapping.h"

static const char listing[] =
	"1000-2000 r-xp 0000a000 103:0f 4294967297      /opt/my app/a\\012b (deleted)\n"
	"2000-3000 rw-s 00000000 00:01 7                /memfd:x (deleted)\n"
	"3000-4000 rw-p 00000000 00:00 0 \n"
	"4000-5000 rw-p 00000000 00:00 0\n"
	"5000-6000 ---p 00000000 00:00 0 \n"
	"7000-8000 rw-p 00000000 00:00 0 \n"
	"8000-9000 rw-p 00000000 00:00 0                [stack]\n"
	"ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0 [vsyscall]\n";

static int parse_bytes(struct rs_mappings *mappings, const char *text, size_t length,
		       struct rs_error *err)
{
	int status =
		rs_mappings_parse(mappings, memcpy(allocate(length), text, length), length, err);

	if (mappings->at)
		defer(free, mappings->at);
	return status;
}

static struct rs_mappings parse(const char *text)
{
	struct rs_mappings mappings = { 0 };
	struct rs_error err;

	assert_int_equal(parse_bytes(&mappings, text, strlen(text), &err), RS_OK);
	return mappings;
}

static void assert_range(struct rs_range range, uint64_t start, uint64_t end)
{
	assert_int_equal(range.start, start);
	assert_int_equal(range.end, end);
}

static void every_column_is_read(void **state)
{
	struct rs_mappings mappings = parse(listing);

	(void)state;
	assert_int_equal(mappings.count, 8);
	assert_range(mappings.at[0].range, 0x1000, 0x2000);
	assert_int_equal(mappings.at[0].access, RS_READ | RS_EXECUTE);
	assert_int_equal(mappings.at[0].offset, 0xa000);
	assert_int_equal(mappings.at[0].device, makedev(0x103, 0xf));
	assert_int_equal(mappings.at[0].inode, 4294967297);
	assert_string_equal(mappings.at[0].name, "/opt/my app/a\\012b (deleted)");
	assert_int_equal(mappings.at[1].access, RS_READ | RS_WRITE | RS_SHARED);
	assert_true(rs_mapping_has_file(&mappings.at[1]));
	assert_string_equal(mappings.at[2].name, "");
	assert_false(rs_mapping_has_file(&mappings.at[3]));
	assert_int_equal(parse("").count, 0);
}

static void mappings_are_found(void **state)
{
	struct rs_mappings mappings = parse(listing);

	(void)state;
	assert_null(rs_mappings_find(&mappings, 0xfff));
	assert_ptr_equal(rs_mappings_find(&mappings, 0x1fff), &mappings.at[0]);
	assert_ptr_equal(rs_mappings_find(&mappings, 0x2000), &mappings.at[1]);
	assert_null(rs_mappings_find(&mappings, 0x6000));
	assert_ptr_equal(rs_mappings_find(&mappings, 0xffffffffff600000), &mappings.at[7]);
	assert_null(rs_mappings_find(&mappings, UINT64_MAX));
	assert_ptr_equal(rs_mappings_named(&mappings, "[stack]"), &mappings.at[6]);
	assert_null(rs_mappings_named(&mappings, "[heap]"));
}

static void an_area_joins_split_mappings(void **state)
{
	struct rs_mappings mappings = parse(listing);

	(void)state;
	assert_range(rs_mappings_area(&mappings, 0x2000), 0x2000, 0x3000);
	assert_range(rs_mappings_area(&mappings, 0x3000), 0x3000, 0x5000);
	assert_range(rs_mappings_area(&mappings, 0x4fff), 0x3000, 0x5000);
	assert_range(rs_mappings_area(&mappings, 0x7000), 0x7000, 0x9000);
	assert_range(rs_mappings_area(&mappings, 0x5000), 0, 0);
	assert_range(rs_mappings_area(&mappings, 0x6000), 0, 0);
}

static void a_range_listed_again_replaces_the_first(void **state)
{
	struct rs_mappings mappings = parse("1000-2000 r--p 0 00:00 0\n"
					    "2000-3000 r--p 0 00:00 0\n"
					    "2000-5000 rw-p 0 00:00 0\n");

	(void)state;
	assert_int_equal(mappings.count, 2);
	assert_range(mappings.at[1].range, 0x2000, 0x5000);
}

static void malformed_lines_are_quoted(void **state)
{
	const char *const lines[] = { "2000-1000 r--p 0 00:00 0",
				      "1000-1000 r--p 0 00:00 0",
				      "1000-2000 r-",
				      "1000-2000 r--p 0 00:00",
				      "1000-10000000000000000 r--p 0 00:00 0",
				      "MemTotal: 1 kB" };
	struct rs_error err;

	(void)state;
	for (size_t i = 0; i < RS_COUNT(lines); i++)
		assert_failure(parse_bytes(&(struct rs_mappings){ 0 }, format("%s\n", lines[i]),
					   strlen(lines[i]) + 1, &err),
			       &err, RS_ECORRUPT, lines[i]);
}

static void a_listing_cut_in_a_line_is_refused(void **state)
{
	struct rs_error err;

	(void)state;
	for (size_t length = 1; length < sizeof listing; length++)
		assert_int_equal(parse_bytes(&(struct rs_mappings){ 0 }, listing, length, &err),
				 listing[length - 1] == '\n' ? RS_OK : RS_ECORRUPT);
}

static void a_damaged_listing_is_refused_or_sorted(void **state)
{
	(void)state;
	for (int round = 0; round < 2000; round++) {
		struct rs_mappings mappings = { 0 };
		char *text = format("%s", listing);
		struct rs_error err;

		text[random_below(strlen(listing))] = (char)random_of(0, '\n', ' ', '0', '9', 'f');
		if (parse_bytes(&mappings, text, strlen(listing), &err) < 0)
			assert_int_equal(err.code, RS_ECORRUPT);
		for (size_t i = 1; i < mappings.count; i++)
			assert_true(mappings.at[i - 1].range.end <= mappings.at[i].range.start);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(every_column_is_read),
		live_test(mappings_are_found),
		live_test(an_area_joins_split_mappings),
		live_test(a_range_listed_again_replaces_the_first),
		live_test(malformed_lines_are_quoted),
		live_test(a_listing_cut_in_a_line_is_refused),
		live_test(a_damaged_listing_is_refused_or_sorted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
