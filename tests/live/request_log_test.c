/* What the daemon's log says when things go wrong, and what happens without it. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/support/answer.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/served.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

static pid_t tracer_of(const struct served *served)
{
	return newest_child(served->supervisor->pid);
}

static void limit_log(const struct served *served, rlim_t size)
{
	assert_int_equal(prlimit(tracer_of(served), RLIMIT_FSIZE,
				 &(struct rlimit){ size, RLIM_INFINITY }, NULL),
			 0);
}

static int answer_status(struct rootscan_client *client)
{
	const struct rootscan_record *record;
	int status;

	while ((status = rootscan_next(client, &record)) > 0)
		;
	return status;
}

static void nothing_is_served_unrecorded(void **state)
{
	struct target *target = target_start("cycles");
	struct served served = served_start("");
	struct rootscan_client *client = served_connect(&served);

	(void)state;
	await(thread_state(target->pid) == 'S');
	uint64_t switches = status_number(target->pid, "voluntary_ctxt_switches", 10);

	limit_log(&served, 0);
	assert_status(client, rootscan_capture(client, target->pid, NULL), ROOTSCAN_ESYSTEM);
	assert_contains(rootscan_error(client), "cannot write its request log (File too large)");
	assert_status(client, rootscan_suspend(client, target->pid, NULL), ROOTSCAN_ESYSTEM);
	assert_int_equal(status_number(target->pid, "voluntary_ctxt_switches", 10), switches);

	limit_log(&served, RLIM_INFINITY);
	assert_ok(client, rootscan_suspend(client, target->pid,
					   OPTIONS(capture, .max_pause_us = 60000000)));
	limit_log(&served, 0);
	assert_ok(client, rootscan_ask_threads(client, NULL));
	assert_status(client, answer_status(client), ROOTSCAN_ESYSTEM);
	assert_ok(client, rootscan_resume(client, NULL));
	target_finish(target);
}

/* Leaves the analyser with more to say than the socket holds. */
static struct rootscan_client *begin_long_answer(const struct served *served,
						 const struct target *target)
{
	struct rootscan_client *client = served_connect(served);
	const struct rootscan_record *record;

	assert_ok(client, rootscan_capture(client, target->pid,
					   OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY,
						   .max_pause_us = 60000000)));
	assert_ok(client,
		  rootscan_ask_leaks(client, OPTIONS(leaks, .block_states = ROOTSCAN_STATE_BIT(
								    ROOTSCAN_STATE_REACHABLE))));
	do
		assert_int_equal(rootscan_next(client, &record), 1);
	while (record->type != ROOTSCAN_RECORD_BLOCK);
	return client;
}

static void client_that_leaves_is_no_crash(void **state)
{
	struct target *target = target_start("cycles");
	struct served served = served_start("");

	(void)state;
	shutdown(rootscan_fd(begin_long_answer(&served, target)), SHUT_RDWR);
	await(strstr(served_log(&served), "reason="));
	assert_contains(served_log(&served), "reason=the client has gone\n");
}

static void killed_tracer_leaves_its_request_in_the_log(void **state)
{
	struct target *target = target_start("cycles");
	struct served served = served_start("");

	(void)state;
	begin_long_answer(&served, target);
	pid_t tracer = tracer_of(&served);

	kill(tracer, SIGKILL);
	await(strstr(served_log(&served), format("tracer %d was killed", tracer)));
	assert_contains(
		served_log(&served),
		format("begin uid=%u gid=%u pid=%d request=LEAKS target=%d host_pid=%d tracer=%d\n",
		       geteuid(), getegid(), getpid(), target->pid, target->pid, tracer));
}

static void quoted_memory_stays_out_of_the_log(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("mistakes"), "two_piles"));
	struct served served = served_start("");
	const char *where = format("%d --socket %s", target->pid, served.socket_path);
	const char *text = output(shell(format("rootscan heap %s", where)));
	const char *address = strstr(strstr(text, "See one:"), "0x");

	(void)state;
	assert_contains(text, "of user");
	assert_contains(output(shell(format("rootscan show %s %.14s", where, address))), "of user");
	await(occurrences(served_log(&served), "request=SHOW") == 2);
	assert_int_equal(occurrences(served_log(&served), "request=HEAP"), 2);
	assert_null(strstr(served_log(&served), "of user"));
}

static void daemon_does_not_start_without_a_log(void **state)
{
	(void)state;
	assert_int_equal(
		run(ARGV("sh", "-c", "exec \"$0\" --config /dev/null --socket $1/socket 2>&-",
			 build_path("rootscand"), temporary_folder()))
			.status,
		3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(nothing_is_served_unrecorded),
		live_test(client_that_leaves_is_no_crash),
		live_test(killed_tracer_leaves_its_request_in_the_log),
		live_test(quoted_memory_stays_out_of_the_log),
		live_test(daemon_does_not_start_without_a_log),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
