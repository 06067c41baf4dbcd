/* Pins each message as docs/reference/messages.md gives it. A field may be appended without
 * touching this file; any other change that makes it fail breaks clients that are already built. */
#include "tests/unit/unit.h"

#include "libclient/client.h"

#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, RS_COUNT(((const uint64_t[]){ __VA_ARGS__ }))
#define LETTER(letter) 1, letter /* a string of one character */

static const struct rootscan_register rax = { "rax", 2, 64, { 9 } };
static const struct rootscan_range range = { 7, 8 };

static const struct pinned {
	uint32_t type;
	const void *body;
	const uint64_t *words; /* after the header */
	size_t count;
} pinned[] = {
	{ 1,
	  &(const struct rootscan_summary){ .complete = 1,
					    .pid = 2,
					    .name = "n",
					    .snapshot = "s",
					    .pause_us = 3,
					    .stops = 4,
					    .copied_bytes = 5,
					    .threads = 6,
					    .restarted_waits = 7,
					    .interrupted_waits = 8,
					    .roots = 9,
					    .kernel = "k",
					    .allocator = "a",
					    .blocks = 10,
					    .bytes = 11,
					    .leaked_blocks = 12,
					    .leaked_bytes = 13,
					    .indirect_blocks = 14,
					    .indirect_bytes = 15,
					    .possible_blocks = 16,
					    .possible_bytes = 17,
					    .reachable_blocks = 18,
					    .reachable_bytes = 19,
					    .suppressed_blocks = 20,
					    .suppressed_bytes = 21,
					    .unsplit_bytes = 22 },
	  WORDS(1, 2, LETTER('n'), LETTER('s'), 3, 4, 5, 6, 7, 8, 9, LETTER('k'), LETTER('a'), 10,
		11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22) },
	{ 2,
	  &(const struct rootscan_note){
		  .code = "c", .message = "m", .incomplete = 1, .tid = 2, .address = 3 },
	  WORDS(LETTER('c'), LETTER('m'), 1, 2, 3) },
	{ 3,
	  &(const struct rootscan_thread){ .tid = 1,
					   .flags = 2,
					   .name = "n",
					   .pc = 3,
					   .sp = 4,
					   .registers = &rax,
					   .register_count = 1 },
	  WORDS(1, 2, LETTER('n'), 3, 4, 1, 88, 0x786172, 0, 0x4000000002, 9, 0, 0, 0, 0, 0, 0,
		0) },
	{ 4,
	  &(const struct rootscan_stack){
		  .tid = 1, .kind = ROOTSCAN_STACK_GIVEN, .start = 2, .end = 3 },
	  WORDS(1, 4, 2, 3) },
	{ 5,
	  &(const struct rootscan_frame){ .tid = 1,
					  .index = 2,
					  .pc = 3,
					  .sp = 4,
					  .function = "f",
					  .function_offset = 5,
					  .module = "m",
					  .module_offset = 6 },
	  WORDS(1, 2, 3, 4, LETTER('f'), 5, LETTER('m'), 6) },
	{ 6,
	  &(const struct rootscan_root){ .tid = 2,
					 .source = ROOTSCAN_SOURCE_STACK,
					 .value = 3,
					 .slot = 4,
					 .register_name = "r",
					 .lane = 5,
					 .frame = -1,
					 .function = "f",
					 .module = "m",
					 .symbol = "s",
					 .offset = 6 },
	  WORDS(2, 1, 3, 4, LETTER('r'), 5, UINT64_MAX, LETTER('f'), LETTER('m'), LETTER('s'), 6) },
	{ 6, &(const struct rootscan_root){ .source = ROOTSCAN_SOURCE_MAPPING }, WORDS(0, 5) },
	{ 6,
	  &(const struct rootscan_root){ .source = ROOTSCAN_SOURCE_HANDLE,
					 .flags = ROOTSCAN_ROOT_PRECISE | ROOTSCAN_ROOT_PINNED,
					 .object_type = "t" },
	  (const uint64_t[]){ 0, 6, [17] = 9, LETTER('t') }, 20 },
	{ 6, &(const struct rootscan_root){ .source = ROOTSCAN_SOURCE_DEPENDENT, .primary = 5 },
	  (const uint64_t[]){ 0, 8, [20] = 5 }, 21 },
	{ 1,
	  &(const struct rootscan_summary){ .runtime = "r",
					    .conservative_roots = 2,
					    .conservative_threads = 3,
					    .unchecked_heaps = "u" },
	  (const uint64_t[]){ [38] = LETTER('r'), 2, 3, LETTER('u') }, 44 },
	{ 0x200, &(const struct rs_capture_request){ .opts.flags = ROOTSCAN_CAPTURE_PRECISE },
	  WORDS(0, 256) },
	{ 0x202, &(const struct rootscan_roots_opts){ .flags = ROOTSCAN_ASK_PRECISE }, WORDS(64) },
	{ 7, &(const struct rootscan_progress){ .phase = "p", .done = 1, .total = 2 },
	  WORDS(LETTER('p'), 1, 2) },
	{ 8,
	  &(const struct rootscan_group){ .id = 2,
					  .state = ROOTSCAN_STATE_LEAKED,
					  .size = 4,
					  .shape = "s",
					  .type = "t",
					  .blocks = 5,
					  .indirect_blocks = 6,
					  .indirect_bytes = 7,
					  .bytes = 8,
					  .cycle = 1,
					  .addresses = (const uint64_t[]){ 9 },
					  .address_count = 1,
					  .preview = (const uint8_t *)"\xab\xcd",
					  .preview_size = 2,
					  .suppression = "l",
					  .cycle_members = (const uint64_t[]){ 3 },
					  .cycle_member_count = 1,
					  .reason = ROOTSCAN_REASON_TAGGED },
	  WORDS(2, 3, 4, LETTER('s'), LETTER('t'), 5, 6, 7, 8, 1, 1, 8, 9, 2, 1, 0xcdab,
		LETTER('l'), 1, 8, 3, 4) },
	{ 9,
	  &(const struct rootscan_block){ .address = 1,
					  .size = 3,
					  .state = ROOTSCAN_STATE_INDIRECT,
					  .group = 4,
					  .reason = ROOTSCAN_REASON_KERNEL },
	  WORDS(1, 3, 2, 4, 7) },
	{ 10,
	  &(const struct rootscan_memory){
		  .address = 3, .bytes = (const uint8_t *)"\xab\xcd", .size = 2 },
	  WORDS(3, 2, 1, 0xcdab) },
	{ 0x100,
	  &(const struct rs_hello){ .magic = RS_WIRE_MAGIC,
				    .oldest_version = 1,
				    .newest_version = 2,
				    .release = "r" },
	  WORDS(0x6e616373746f6f72, 1, 2, LETTER('r')) },
	{ 0x101, &(const struct rs_wire_error){ .code = RS_ECORRUPT, .message = "m" },
	  WORDS((uint64_t)-14, LETTER('m')) },
	{ 0x102,
	  &(const struct rs_need_file){ .kind = RS_NEED_DEBUG,
					.build_id = (const uint8_t *)"\xab\xcd",
					.build_id_size = 2,
					.path = "p",
					.link = "l",
					.attempt = 3,
					.remote = 1 },
	  WORDS(1, 2, 1, 0xcdab, LETTER('p'), LETTER('l'), 3, 1) },
	{ 0x103, &(const struct rs_found_file){ .path = "p", .error = 13 },
	  WORDS(LETTER('p'), 13) },
	{ 0x104, NULL, NULL, 0 },
	{ 0x200,
	  &(const struct rs_capture_request){ .pid = 3,
					      .opts = { .flags = ROOTSCAN_CAPTURE_DEBUG_REGISTERS,
							.max_pause_us = 4,
							.snapshot = ROOTSCAN_SNAPSHOT_FORK,
							.threads = (const pid_t[]){ 5, 6 },
							.thread_count = 2,
							.ranges = &range,
							.range_count = 1 } },
	  WORDS(3, 2, 4, 1, 2, 4, 0x600000005, 1, 16, 7, 8) },
	{ 0x201,
	  &(const struct rootscan_threads_opts){ .flags = ROOTSCAN_ASK_FRAMES,
						 .registers = ROOTSCAN_REGISTERS_DEBUG },
	  WORDS(1, 64) },
	{ 0x202,
	  &(const struct rootscan_roots_opts){
		  .flags = ROOTSCAN_ASK_FRAMES,
		  .registers = ROOTSCAN_REGISTERS_AVX,
		  .scanner = ROOTSCAN_SCAN_TAGGED,
		  .tag_mask = 7,
		  .tag_pattern = 3,
		  .targets = &range,
		  .target_count = 1,
		  .cold_ends = &(const struct rootscan_cold_end){ .tid = 4, .address = 5 },
		  .cold_end_count = 1 },
	  WORDS(1, 16, 2, 7, 3, 1, 16, 7, 8, 1, 16, 4, 5, 0, 0) },
	{ 0x200,
	  &(const struct rs_capture_request){ .opts.flags = ROOTSCAN_CAPTURE_ALL_MEMORY |
							    ROOTSCAN_CAPTURE_PROGRESS },
	  WORDS(0, 8 | 32) },
	{ 0x200,
	  &(const struct rs_capture_request){
		  .opts = { .flags = ROOTSCAN_CAPTURE_STREAM, .snapshot = ROOTSCAN_SNAPSHOT_FORK },
		  .hold = 1 },
	  WORDS(0, 128, 0, 1, 0, 0, 0, 0, 0, 0, 1) },
	{ 0x200, &(const struct rs_capture_request){ .opts.flags = ROOTSCAN_CAPTURE_AT_EXIT },
	  WORDS(0, 16) },
	{ 0x202, &(const struct rootscan_roots_opts){ .flags = ROOTSCAN_ASK_ALL_SOURCES },
	  WORDS(2) },
	{ 0x203,
	  &(const struct rootscan_leaks_opts){
		  .flags = ROOTSCAN_ASK_NO_CONTENTS,
		  .group_states = ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_POSSIBLE),
		  .block_states = ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_SUPPRESSED),
		  .suppressions = "s" },
	  WORDS(4, 2, 16, LETTER('s')) },
	{ 0x200, &(const struct rs_capture_request){ .opts.flags = ROOTSCAN_CAPTURE_CHECK_ONLY },
	  WORDS(0, 64) },
	{ 0x200,
	  &(const struct rs_capture_request){
		  .opts = { .running = (const pid_t[]){ 5 }, .running_count = 1 },
		  .hold = 1,
		  .caller_tid = 6,
		  .caller_registers = (const uint64_t[]){ 7, 9 },
		  .caller_register_count = 2 },
	  WORDS(0, 0, 0, 0, 0, 0, 0, 0, 1, 4, 5, 1, 6, 2, 8, 7, 9) },
	{ 6, &(const struct rootscan_root){ .member = "m" },
	  WORDS(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, LETTER('m')) },
	{ 11, &(const struct rootscan_usage){ "k", 1 }, WORDS(LETTER('k'), 1) },
	{ 12,
	  &(const struct rootscan_owner){ 1, "n", 2, 3, 4, "m", 5, 6, 7, 8, 9, "s", "t",
					  .type_blocks = 10 },
	  WORDS(1, LETTER('n'), 2, 3, 4, LETTER('m'), 5, 6, 7, 8, 9, LETTER('s'), LETTER('t'),
		10) },
	{ 13, &(const struct rootscan_type){ "n", 1, 2, 3, "o" },
	  WORDS(LETTER('n'), 1, 2, 3, LETTER('o')) },
	{ 14, &(const struct rootscan_holder){ 1, 2, "t", 3, 4, "o" },
	  WORDS(1, 2, LETTER('t'), 3, 4, LETTER('o')) },
	{ 15, &(const struct rootscan_path){ 1, 2, 3, 4, "n", 5, 6, 7, 8, 9, "m", "t", 10 },
	  WORDS(1, 2, 3, 4, LETTER('n'), 5, 6, 7, 8, 9, LETTER('m'), LETTER('t'), 10) },
	{ 16,
	  &(const struct rootscan_step){ 1, 2, "t", 3, 4, 5, "m", .reason = ROOTSCAN_REASON_CODE },
	  WORDS(1, 2, LETTER('t'), 3, 4, 5, LETTER('m'), 3) },
	{ 17,
	  &(const struct rootscan_step){ 1, 2, "t", 3, 4, 5, "m", .reason = ROOTSCAN_REASON_CODE },
	  WORDS(1, 2, LETTER('t'), 3, 4, 5, LETTER('m'), 3) },
	{ 0x208, &(const struct rootscan_heap_opts){ .flags = ROOTSCAN_ASK_PATHS, .limit = 1 },
	  WORDS(8, 1) },
	{ 0x209,
	  &(const struct rootscan_why_opts){
		  .flags = ROOTSCAN_ASK_REFERRERS, .address = 1, .type = "t" },
	  WORDS(16, 1, LETTER('t')) },
	{ 0x209, &(const struct rootscan_why_opts){ .flags = ROOTSCAN_ASK_VARIABLES_FIRST },
	  WORDS(32) },
	{ 18,
	  &(const struct rootscan_gc_method){ "n", "m", 1, 2, 3, 4, 5, 6, 7,
					      &(const struct rootscan_gc_field){ 1, 2, 3, 4 }, 1,
					      (const uint8_t *)"\xab", 1, 8, 9 },
	  WORDS(LETTER('n'), LETTER('m'), 1, 2, 3, 4, 5, 6, 7, 1, 16, 0x200000001, 0x400000003, 1,
		1, 0xab, 8, 9) },
	{ 19, &(const struct rootscan_gc_slot){ 1, 2, 3, -8, 5, 6, 7 },
	  WORDS(1, 2, 3, (uint64_t)-8, 5, 6, 7) },
	{ 20, &(const struct rootscan_gc_event){ 1, 2, 3, 4, 5 }, WORDS(1, 2, 3, 4, 5) },
	{ 0x20a, &(const struct rootscan_gcinfo_opts){ .address = 1, .name = "n", .limit = 2 },
	  WORDS(0, 1, LETTER('n'), 2) },
	{ 22, &(const struct rootscan_object){ 1, 2, 3, "t", 4, 5, "o", "p" },
	  WORDS(1, 2, 3, LETTER('t'), 4, 5, LETTER('o'), LETTER('p')) },
	{ 23, &(const struct rootscan_member){ 1, 2, 3, 4, 5, 6, 7, "n", "t", "v", 8, "a", "x", 9 },
	  WORDS(1, 2, 3, 4, 5, 6, 7, LETTER('n'), LETTER('t'), LETTER('v'), 8, LETTER('a'),
		LETTER('x'), 9) },
	{ 0x20b,
	  &(const struct rootscan_show_opts){
		  .flags = ROOTSCAN_ASK_NO_CONTENTS, .address = 1, .limit = 2 },
	  WORDS(4, 1, 2) },
	{ 0x204, NULL, NULL, 0 },
	{ 0x205, &(const struct rs_read_request){ .address = 1, .size = 2 }, WORDS(1, 2) },
	{ 0x200, &(const struct rs_capture_request){ .opts.flags = ROOTSCAN_CAPTURE_STREAM },
	  WORDS(0, 128) },
	{ 0x206,
	  &(const struct rootscan_open_opts){ .flags = ROOTSCAN_OPEN_DEBUG_FILES,
					      .sysroot = "stays with the client",
					      .jobs = 3,
					      .threads = (const pid_t[]){ 5 },
					      .thread_count = 1 },
	  WORDS(2, 3, 1, 4, 5) },
	{ 0x206, &(const struct rootscan_open_opts){ .flags = ROOTSCAN_OPEN_PROGRESS }, WORDS(1) },
	{ 0x207, &(const struct rootscan_record_opts){ .flags = ROOTSCAN_RECORDING_ONLY_ROOTS },
	  WORDS(1) },
	{ 0x207, &(const struct rootscan_record_opts){ .flags = ROOTSCAN_RECORDING_ZSTD },
	  WORDS(2) },
	{ 0x102, &(const struct rs_need_file){ .kind = RS_NEED_BINARY }, WORDS(2) },
	{ 0x102, &(const struct rs_need_file){ .kind = RS_NEED_INPUT }, WORDS(3) },
	{ 0x102, &(const struct rs_need_file){ .kind = RS_NEED_OUTPUT }, WORDS(4) },
	{ 1,
	  &(const struct rootscan_summary){ .origin = "o",
					    .captured_at_us = 1,
					    .resident_bytes = 2,
					    .content_hash = "h",
					    .written_bytes = 3 },
	  (const uint64_t[]){ [30] = LETTER('o'), 1, 2, LETTER('h'), 3 }, 37 },
};

static _Alignas(max_align_t) uint8_t body[RS_MAX_BODY];
static uint64_t message[128];
static struct rs_error err;

static size_t encode(uint32_t type, const void *from, uint64_t *into)
{
	int length = rs_encode(rs_wire_table(type), from, into, sizeof message, &err);

	assert_true(length > 0);
	return (size_t)length;
}

static int round_trip(uint32_t type, const void *from)
{
	return rs_decode(rs_wire_table(type), message, encode(type, from, message), body, &err);
}

static void messages_keep_their_layout(void **state)
{
	uint64_t again[RS_COUNT(message)];

	(void)state;
	for (const struct pinned *pin = pinned; pin < pinned + RS_COUNT(pinned); pin++) {
		size_t length = encode(pin->type, pin->body, message);

		assert_int_equal(message[0], (uint64_t)pin->type << 32 | length);
		assert_true(length / RS_WIRE_WORD > pin->count);
		for (size_t i = 1; i < length / RS_WIRE_WORD; i++)
			assert_int_equal(message[i], i <= pin->count ? pin->words[i - 1] : 0);
		assert_int_equal(round_trip(pin->type, pin->body), RS_OK);
		assert_int_equal(encode(pin->type, body, again), length);
		assert_memory_equal(again, message, length);
	}
}

static void every_table_fits_the_shared_buffers(void **state)
{
	(void)state;
	for (uint32_t type = 0; type < RS_MESSAGE_INTERNAL; type++) {
		const struct rs_table *table = rs_wire_table(type);

		if (!table)
			continue;
		assert_int_equal(table->type, type);
		assert_true(table->size <= RS_MAX_BODY);
		assert_int_equal(table->request, type >= RS_MESSAGE_CAPTURE);
	}
	assert_null(rs_wire_table(0));
	assert_null(rs_wire_table(UINT32_MAX));
}

static void contents_that_would_mislead_a_caller_are_refused(void **state)
{
	const struct rootscan_register registers[] = { { .name = "zmm0", .bits = 513 },
						       { .name = "0123456789abcdef" } };
	const int32_t codes[] = { RS_OK, 1, RS_EAGAIN };

	(void)state;
	for (size_t i = 0; i < RS_COUNT(registers); i++) {
		struct rootscan_thread thread = { .registers = &registers[i], .register_count = 1 };

		assert_int_equal(round_trip(ROOTSCAN_RECORD_THREAD, &thread), RS_EPROTOCOL);
	}
	for (size_t i = 0; i < RS_COUNT(codes); i++)
		assert_int_equal(
			round_trip(RS_MESSAGE_ERROR, &(struct rs_wire_error){ .code = codes[i] }),
			RS_EPROTOCOL);
}

static void peers_agree_on_the_newest_common_version(void **state)
{
	const struct rs_hello early = { RS_WIRE_MAGIC, 1, 3, "early" };
	const struct rs_hello middle = { RS_WIRE_MAGIC, 2, 4, "middle" };
	const struct rs_hello late = { RS_WIRE_MAGIC, 4, 5, "late" };
	const struct rs_hello stranger = { 1, 1, 3, "" };

	(void)state;
	assert_int_equal(rs_wire_agree(&early, &middle, &err), 3);
	assert_int_equal(rs_wire_agree(&late, &middle, &err), 4);
	assert_failure(rs_wire_agree(&early, &late, &err), &err, RS_EPROTOCOL,
		       "upgrade rootscan and librootscan");
	assert_failure(rs_wire_agree(&late, &early, &err), &err, RS_EPROTOCOL, "upgrade rootscand");
	assert_failure(rs_wire_agree(&early, &stranger, &err), &err, RS_EPROTOCOL, "not rootscan");
}

static void options_of_other_releases_are_accepted(void **state)
{
	static struct rootscan_client client;
	uint64_t theirs[] = { 16, 5, 6, 0 };
	uint64_t ours[] = { 9, 9, 9 };

	(void)state;
	assert_int_equal(rs_copy_options(&client, ours, sizeof ours, theirs), RS_OK);
	assert_int_equal(ours[1], 5);
	assert_int_equal(ours[2], 0);
	theirs[0] = sizeof theirs;
	assert_int_equal(rs_copy_options(&client, ours, sizeof ours, theirs), RS_OK);
	assert_int_equal(ours[2], 6);
	theirs[3] = 1;
	assert_failure(rs_copy_options(&client, ours, sizeof ours, theirs), &client.error,
		       RS_EINVAL, "upgrade the library");
	theirs[0] = 0;
	assert_failure(rs_copy_options(&client, ours, sizeof ours, theirs), &client.error,
		       RS_EINVAL, "set `size`");
}

/* A member without a row would be missing from the wire, from JSON and from deep copies. */
static void rows_cover_each_record(void **state)
{
	(void)state;
	for (uint32_t type = 0; rs_wire_is_record(type); type++) {
		const struct rs_table *table = rs_wire_table(type);
		size_t end = 0;

		for (size_t i = 0; table && i < table->field_count; i++) {
			const struct rs_field *field = &table->fields[i];
			size_t size =
				field->kind == RS_FIELD_U32 || field->kind == RS_FIELD_I32 ? 4 : 8;

			assert_int_equal(field->offset, rs_align_up(end, size));
			end = (field->kind == RS_FIELD_ARRAY ? field->count_offset
							     : field->offset) +
			      size;
		}
		if (table)
			assert_in_range(table->size, end, rs_align_up(end, 8));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(messages_keep_their_layout),
		cmocka_unit_test(every_table_fits_the_shared_buffers),
		cmocka_unit_test(contents_that_would_mislead_a_caller_are_refused),
		cmocka_unit_test(peers_agree_on_the_newest_common_version),
		cmocka_unit_test(options_of_other_releases_are_accepted),
		cmocka_unit_test(rows_cover_each_record),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
