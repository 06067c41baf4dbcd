/* How gcinfo shows a table. tests/dotnet/ has the tests on a real runtime. */
#include <string.h>

#include "tests/support/cli.h"
#include "tests/support/mock_daemon.h"
#include "tests/support/test.h"

static const struct rootscan_gc_field fields[] = {
	{ ROOTSCAN_GC_FLAGS, 0x60, 0, 4 },
	{ ROOTSCAN_GC_GENERICS_CONTEXT, -16, 4, 2 },
	{ ROOTSCAN_GC_FRAME_REGISTER, 5, 6, 0 },
	{ 99, 0, 0, 0 }, /* of a later release */
};

static const struct rootscan_summary summary = { .complete = 1, .pid = 7, .name = "dotnet" };

static const struct reply replies[] = {
	{ RS_MESSAGE_HELLO, &rs_own_hello },
	{ ROOTSCAN_RECORD_SUMMARY, &summary },
	{ ROOTSCAN_RECORD_GC_METHOD,
	  &(const struct rootscan_gc_method){ .name = "Cart.Add" ESCAPE,
					      .module = "/app/Shop.dll",
					      .start = 0x1000,
					      .table_bits = 16,
					      .fields = fields,
					      .field_count = RS_COUNT(fields),
					      .encoding = (const uint8_t *)"\x21\x0e",
					      .encoding_size = 2,
					      .point = ROOTSCAN_GC_SAFE_POINT,
					      .offset = 0x1a } },
	{ ROOTSCAN_RECORD_GC_SLOT,
	  &(const struct rootscan_gc_slot){ 0, ROOTSCAN_GC_BASE_NONE, 3, 0,
					    ROOTSCAN_GC_INTERIOR | ROOTSCAN_GC_LIVE, 8, 3 } },
	{ ROOTSCAN_RECORD_GC_SLOT,
	  &(const struct rootscan_gc_slot){ 1, ROOTSCAN_GC_BASE_FRAME_REGISTER, 5, -24, 0, 11,
					    1 } },
	{ ROOTSCAN_RECORD_GC_EVENT,
	  &(const struct rootscan_gc_event){ 0x1a, ROOTSCAN_GC_AT_SAFE_POINT, 0, 12, 1 } },
	{ ROOTSCAN_RECORD_GC_EVENT,
	  &(const struct rootscan_gc_event){ 0x1a, ROOTSCAN_GC_DIES, 1, 13, 2 } },
	{ ROOTSCAN_RECORD_GC_EVENT,
	  &(const struct rootscan_gc_event){ 0x1a, ROOTSCAN_GC_LIVES, 0, 13, 2 } },
	/* Neither its slot nor its bits exist. */
	{ ROOTSCAN_RECORD_GC_EVENT,
	  &(const struct rootscan_gc_event){ 0x1b, ROOTSCAN_GC_LIVES, 9, UINT32_MAX, 9 } },
	{ ROOTSCAN_RECORD_SUMMARY, &summary },
	{ 0 },
};

static struct outcome ask(const char *arguments)
{
	return shell(format("rootscan gcinfo --socket %s " NO_PID " %s", mock_daemon_start(replies),
			    arguments));
}

static void text_has_a_line_for_each_offset(void **state)
{
	const char *text = output(ask("0x101a"));

	(void)state;
	assert_contains(text, "Cart.Add\\x1b\n  JIT code at 0x1000, from Shop.dll\n");
	assert_contains(text,
			"0x60, fat, method as context\n  generics context        [rbp-0x10]\n");
	assert_contains(text, "  0    rbx                interior\n  1    [rbp-0x18]\n");
	assert_contains(text, "  0x001a  safe point      -[rbp-0x18] +rbx(i)\n");
	assert_contains(text, "At offset 0x001a\n  safe point; live:       rbx(i)\n");
	assert_null(strstr(text, "Encoding"));
}

static void bytes_stand_beside_their_meaning(void **state)
{
	const char *text = output(ask("Add --bytes"));

	(void)state;
	assert_contains(text, "[rbp-0x10]                        0000.4  01\n");
	assert_contains(text, "interior                          0001.0  011\n");
	assert_contains(text, "-[rbp-0x18] +rbx(i)               0001.5  00\n");
	assert_contains(text, "Encoding\n  0000  21 0e\n");
}

static void json_has_a_record_for_each_part(void **state)
{
	char *text = output(ask("Add --json --bytes"));

	(void)state;
	assert_contains(text, "\"header\":{\"slim\":false,\"flags\":96,\"generics_context\":-16,"
			      "\"frame_register\":\"rbp\"}");
	assert_contains(text, "\"point\":\"safe_point\",\"offset\":26,");
	assert_contains(text, "\"index\":1,\"base\":\"frame_register\",\"offset\":-24,");
	assert_contains(text, "\"place\":\"[rbp-0x18]\",\"live\":false,");
	assert_contains(text, "\"event\":\"live\",\"start\":\"0x1000\",\"slot\":0,\"place\":"
			      "\"rbx\",\"first_bit\":13,"
			      "\"bits\":\"00\"}");
	assert_int_equal(count_of(parse_json_lines(text), "gc_event"), 4);
}

static void mistakes_are_explained(void **state)
{
	struct process *other = process_start(ARGV("sleep", "60"));

	(void)state;
	assert_failure(rootscan("gcinfo " NO_PID " 12xy"), USAGE, "not an address");
	assert_failure(rootscan("gcinfo " NO_PID " ' '"), USAGE, "name is empty");
	assert_failure(rootscan(format("gcinfo %d Add", other->pid)), FAILED, "no .NET runtime");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(text_has_a_line_for_each_offset),
		live_test(bytes_stand_beside_their_meaning),
		live_test(json_has_a_record_for_each_part),
		live_test(mistakes_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
