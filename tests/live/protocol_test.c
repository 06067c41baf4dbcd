/* A Python client that follows docs/reference/protocol.md gets the rootscan command's answers. */
#include <inttypes.h>

#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/json_lines.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

/* Tests run in the top folder of the source. */
#define converse(daemon, ...)                                                               \
	parse_json_lines(                                                                   \
		output_of(ARGV(require_program("python3"), "tests/live/protocol_client.py", \
			       (daemon).socket_path, __VA_ARGS__)))

static const char *capture_of(const struct target *target)
{
	return format("{\"type\": \"CAPTURE\", \"pid\": %d}", target->pid);
}

static json_t *nth(const json_t *messages, const char *type, size_t index)
{
	json_t *message = json_array_get(records_of_type(messages, type), index);

	assert_non_null(message);
	return message;
}

static void it_finds_a_known_root(void **state)
{
	struct daemon daemon = daemon_start(NULL);
	struct target *target = target_start("general_registers");
	const struct fact *known = target_fact(target, "root");
	json_t *messages = converse(
		daemon, "1",
		format("{\"type\": \"CAPTURE\", \"pid\": %d, \"threads\": [[%" PRIu64 "]]}",
		       target->pid, known->first),
		format("{\"type\": \"ROOTS\", \"targets\": [[%" PRIu64 ", %" PRIu64 "]]}",
		       known->second, known->second + 1));
	json_t *root = nth(messages, "ROOT", 0);
	json_t *summary = nth(messages, "SUMMARY", 1);

	(void)state;
	assert_string_equal(text_field(nth(messages, "HELLO", 0), "release"), ROOTSCAN_VERSION);
	assert_int_equal(number_field(root, "tid"), known->first);
	assert_int_equal(number_field(root, "value"), known->second);
	assert_int_equal(number_field(root, "frame"), -1);
	assert_int_equal(address_field(json_object_get(nth(messages, "THREAD", 0), "registers"),
				       text_field(root, "register_name")),
			 known->second);
	assert_int_equal(number_field(summary, "complete"), 1);
	assert_int_equal(number_field(summary, "threads"), 1);
	assert_int_equal(number_field(summary, "roots"),
			 json_array_size(records_of_type(messages, "ROOT")));
	assert_string_equal(text_field(summary, "snapshot"), "copy");
	target_finish(target);
}

/* The names of libc's inner functions come only from its debug file, which the client passes. */
static void it_gets_the_same_frames_as_the_command(void **state)
{
	struct daemon daemon = daemon_start(NULL);
	struct target *target = target_start("already_stopped");
	json_t *ours = records_of_type(
		converse(daemon, "1", capture_of(target), "{\"type\": \"THREADS\", \"flags\": 1}"),
		"FRAME");
	json_t *theirs = records_of_type(
		parse_json_lines(output_of(ARGV(build_path("rootscan"), "threads", target->pid_text,
						"--json", "--socket", daemon.socket_path))),
		"frame");

	(void)state;
	assert_true(json_array_size(ours) > 2);
	assert_int_equal(json_array_size(ours), json_array_size(theirs));
	for (size_t i = 0; i < json_array_size(ours); i++) {
		const json_t *frame = json_array_get(ours, i);
		const json_t *expected = json_array_get(theirs, i);
		const char *function = json_string_value(json_object_get(expected, "function"));

		assert_int_equal(number_field(frame, "pc"), address_field(expected, "pc"));
		assert_string_equal(text_field(frame, "function"), function ? function : "");
	}
}

static void the_connection_outlives_refused_requests(void **state)
{
	struct daemon daemon = daemon_start(NULL);
	struct target *target = target_start("general_registers");
	json_t *messages =
		converse(daemon, "1", "{\"type\": \"ROOTS\"}", "{\"type\": \"NOTE\"}",
			 "{\"type\": \"CAPTURE\", \"pid\": 2147483647}", capture_of(target),
			 "{\"type\": \"ROOTS\", \"scanner\": 99}", "{\"type\": \"THREADS\"}");
	const int codes[] = { -1, -7, -4, -1 };

	(void)state;
	for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
		assert_int_equal(number_field(nth(messages, "ERROR", i), "code"), codes[i]);
	assert_int_equal(number_field(nth(messages, "SUMMARY", 1), "pid"), target->pid);
	target_finish(target);
}

static void an_unknown_version_is_refused(void **state)
{
	struct daemon daemon = daemon_start(NULL);
	json_t *error = nth(converse(daemon, "1000"), "ERROR", 0);

	(void)state;
	assert_int_equal(number_field(error, "code"), -9);
	assert_contains(text_field(error, "message"), "upgrade rootscand");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(it_finds_a_known_root),
		live_test(it_gets_the_same_frames_as_the_command),
		live_test(the_connection_outlives_refused_requests),
		live_test(an_unknown_version_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
