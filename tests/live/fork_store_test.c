/* An image that is streamed from a fork's child, and the life of that child. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/util.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/forks.h"
#include "tests/support/groups.h"
#include "tests/support/leaks.h"
#include "tests/support/served.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

#define STREAMED                                                                                   \
	OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY, .snapshot = ROOTSCAN_SNAPSHOT_FORK, \
		.max_memory = 60 * RS_MIB)

struct stream {
	struct served served;
	struct target *target;
	struct rootscan_client *client;
	pid_t child, tracer, analyser;
};

static void capture(struct stream *stream)
{
	assert_ok(stream->client, rootscan_capture(stream->client, stream->target->pid, STREAMED));
	read_answer(stream->client);
	assert_int_equal(count_children(stream->target->pid), 1);
	stream->child = children_of(stream->target->pid)[0];
	stream->tracer = newest_child(stream->served.supervisor->pid);
	stream->analyser = newest_child(stream->tracer);
	assert_untraced(stream->target->pid);
}

static struct stream stream_from(struct target *target, const char *configuration)
{
	struct stream stream = { .served = served_start(
					 format("allow_fork = yes\n%s", configuration)),
				 .target = target };

	stream.client = connect_with((struct rootscan_connect_opts){
		.socket_path = stream.served.socket_path, .flags = ROOTSCAN_CONNECT_NONBLOCKING });
	capture(&stream);
	return stream;
}

static struct stream stream_start(void)
{
	return stream_from(target_start("fork_ranges"), "");
}

/* No record comes before the error. */
static void assert_answer_fails(struct stream stream, int expected, const char *cause)
{
	const struct rootscan_record *record;
	int status = 0;

	await((status = rootscan_next(stream.client, &record)) != ROOTSCAN_EAGAIN);
	assert_status(stream.client, status, expected);
	assert_contains(rootscan_error(stream.client), cause);
	await(count_children(stream.target->pid) == 0);
	target_finish(stream.target);
}

static void assert_lost(struct stream stream, int expected, const char *cause)
{
	await(count_children(stream.target->pid) == 0);
	assert_ok(stream.client, rootscan_ask_leaks(stream.client, NULL));
	assert_answer_fails(stream, expected, cause);
}

static void answers_are_of_the_moment_of_the_fork(void **state)
{
	struct stream stream = stream_start();

	(void)state;
	assert_string_equal(prompt(stream.target, 'f'), "done");
	const struct answer *answer = ask_blocks(stream.client);

	assert_declared_leaks(answer, stream.target);
	assert_string_equal(answer->summary.snapshot, "fork");
	assert_in_range(answer->summary.copied_bytes, 1, RS_MIB);
	/* Reading has ended no sharing. */
	assert_in_range(strtoul(strstr(read_file(format("/proc/%d/smaps_rollup", stream.child)),
				       "Private_Dirty:") +
					strlen("Private_Dirty:"),
				NULL, 10),
			0, 1024);
	pid_t first = stream.child;

	capture(&stream);
	assert_int_not_equal(stream.child, first);
	assert_int_equal(ask_blocks(stream.client)->summary.leaked_blocks,
			 answer->summary.leaked_blocks + 5);
	target_finish(stream.target);
}

static void the_analyser_reaches_only_private_memory_of_the_child(void **state)
{
	(void)state;
	require_root();
	struct stream stream = stream_start();
	const char *descriptors = descriptors_of(stream.analyser);

	assert_int_equal(occurrences(descriptors, "/proc/"), 1);
	assert_contains(descriptors, format("/proc/%d/mem", stream.child));
	assert_int_equal(
		occurrences(read_file(format("/proc/%d/maps", stream.target->pid)), " rw-s "), 1);
	assert_int_equal(occurrences(read_file(format("/proc/%d/maps", stream.child)), "-s "), 0);
	target_finish(stream.target);
}

static void a_child_killed_between_questions_is_reaped(void **state)
{
	struct stream stream = stream_start();

	(void)state;
	assert_int_equal(kill(stream.child, SIGKILL), 0);
	assert_lost(stream, ROOTSCAN_EEXPIRED, "child was killed");
}

static void a_child_killed_during_a_question_fails_it(void **state)
{
	struct stream stream = stream_start();

	(void)state;
	await(strstr(served_log(&stream.served), "outcome=done"));
	assert_int_equal(kill(stream.analyser, SIGSTOP), 0);
	await(thread_state(stream.analyser) == 'T');
	assert_ok(stream.client, rootscan_ask_leaks(stream.client, NULL));
	await(strstr(served_log(&stream.served), "request=LEAKS"));
	assert_int_equal(kill(stream.child, SIGKILL), 0);
	await(thread_state(stream.child) == 'Z');
	assert_int_equal(kill(stream.analyser, SIGCONT), 0);
	assert_answer_fails(stream, ROOTSCAN_EEXPIRED, "child was killed");
}

static void the_child_goes_at_the_daemons_limit(void **state)
{
	struct stream stream = { .served = served_start("allow_fork = yes\nmax_hold = 500ms"),
				 .target = target_start("fork_ranges") };
	const struct rootscan_record *record;

	(void)state;
	stream.client = served_connect(&stream.served);
	/* On a busy machine, the capture itself meets the limit. */
	int status = rootscan_capture(stream.client, stream.target->pid, STREAMED);

	await(count_children(stream.target->pid) == 0);
	if (status == ROOTSCAN_OK && rootscan_ask_leaks(stream.client, NULL) == ROOTSCAN_OK)
		status = rootscan_next(stream.client, &record);
	assert_status(stream.client, status, ROOTSCAN_EEXPIRED);
	assert_contains(rootscan_error(stream.client), "max_hold");
	target_finish(stream.target);
}

static void the_child_goes_when_memory_runs_short(void **state)
{
	const char *limit = group_start("memory", "memory.max", "memory.limit_in_bytes");
	struct target *target = target_start("fork_ranges");

	(void)state;
	write_file(limit, "80M");
	group_add(limit, target->pid);
	struct stream stream = stream_from(target, "");

	assert_string_equal(prompt(target, 'w'), "done");
	assert_lost(stream, ROOTSCAN_ELIMIT, "short of memory");
}

static void no_copy_outlives(void **state)
{
	const char *role = *state;
	struct stream stream = stream_start();

	if (strcmp(role, "client") == 0)
		assert_int_equal(shutdown(rootscan_fd(stream.client), SHUT_RDWR), 0);
	else
		assert_int_equal(kill(strcmp(role, "tracer") == 0 ? stream.tracer
				      : strcmp(role, "analyser") == 0
					      ? stream.analyser
					      : stream.served.supervisor->pid,
				      SIGKILL),
				 0);
	await(strcmp(role, "tracer") == 0 ? thread_state(stream.child) == 'Z'
					  : count_children(stream.target->pid) == 0);
	assert_string_equal(prompt(stream.target, '?'), "done");
	target_finish(stream.target);
}

static void every_command_streams(void **state)
{
	struct target *target = target_start("fork_ranges");
	const char *pid = target->pid_text;
	const char *file = format("%s/core.zst", temporary_folder());
	uint64_t block = target_fact(target, "live")->first;
	const char *const commands[] = {
		format("heap %s", pid),
		format("why %s %#lx", pid, block),
		format("show %s %#lx", pid, block),
		format("record %s -o %s", pid, file),
		format("watch %s --count 1", pid),
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(commands); i++) {
		struct outcome outcome =
			rootscan(format("%s --snapshot fork --max-memory 60M --json", commands[i]));

		assert_string_equal(outcome.err, "");
		assert_contains(outcome.out, "\"snapshot\":\"fork\"");
	}
	struct rootscan_client *client = connect_private();
	RS_AUTO_CLOSE int fd = open(file, O_RDONLY | O_CLOEXEC);

	assert_ok(client, rootscan_open(client, fd, NULL));
	assert_declared_leaks(ask_blocks(client), target);
	await(count_children(target->pid) == 0);
	target_finish(target);
}

static void closing_waits_until_the_child_is_reaped(void **state)
{
	struct target *target = target_start("fork_ranges");
	struct rootscan_client *client = NULL;

	(void)state;
	assert_int_equal(
		rootscan_connect(OPTIONS(connect, .flags = ROOTSCAN_CONNECT_PRIVATE), &client), 0);
	assert_ok(client, rootscan_capture(client, target->pid, STREAMED));
	pid_t thread = (pid_t)status_number(children_of(target->pid)[0], "TracerPid", 10);
	pid_t tracer = (pid_t)status_number(thread, "Tgid", 10);

	/* Later than a daemon that has not forked may be. */
	assert_int_equal(kill(tracer, SIGSTOP), 0);
	struct process *waker =
		process_start(ARGV("sh", "-c", format("sleep 1.2; kill -CONT %d", tracer)));

	rootscan_close(client);
	assert_int_equal(count_children(target->pid), 0);
	process_finish(waker);
	target_finish(target);
}

#define OUTLIVES(role) live_test_with("no copy outlives the " role, no_copy_outlives, role)

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(answers_are_of_the_moment_of_the_fork),
		live_test(the_analyser_reaches_only_private_memory_of_the_child),
		live_test(a_child_killed_between_questions_is_reaped),
		live_test(a_child_killed_during_a_question_fails_it),
		live_test(the_child_goes_at_the_daemons_limit),
		live_test(the_child_goes_when_memory_runs_short),
		OUTLIVES("client"),
		OUTLIVES("tracer"),
		OUTLIVES("analyser"),
		OUTLIVES("supervisor"),
		live_test(every_command_streams),
		live_test(closing_waits_until_the_child_is_reaped),
	};

	return cmocka_run_group_tests_name("fork_store", tests, NULL, NULL);
}
