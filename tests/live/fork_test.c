/* Fork snapshots give a copy's answers, unnoticed by the target (docs/internals/capture.md). */
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "libthread/pages.h"
#include "libthread/tracing.h"
#include "tests/support/cases.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/forks.h"
#include "tests/support/leaks.h"
#include "tests/support/served.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

static void assert_forked(const struct answer *answer, const struct target *target)
{
	const struct rootscan_note *fallback = find_note(answer, "snapshot-fallback");

	if (fallback)
		fail_msg("%s", fallback->message);
	assert_string_equal(answer->summary.snapshot, "fork");
	assert_true(answer->summary.stops >= 2);
	assert_declared_leaks(answer, target);
	assert_int_equal(count_children(target->pid), 0);
}

static void a_case_gets_its_answer(void **state)
{
	const char *name = *state;
	struct target *target = target_start(name);
	struct rootscan_client *client = connect_private();
	bool races = strstr("moving_pointer signal_storm thread_churn", name);

	for (int i = 0; i < (races ? 10 : 1); i++) {
		const struct answer *answer = scan_heap_by_fork(client, target->pid);

		if (strstr("already_stopped seccomp_filter fibers fiber_stacks", name))
			assert_declared_leaks(answer, target);
		else
			assert_forked(answer, target);
	}
	assert_untraced(target->pid);
	target_finish(target);
}

/* The target checks its registers, signals, handlers and alternate stack. */
static void the_target_notices_nothing(void **state)
{
	bool spins = strcmp(*state, "spin") == 0;
	struct target *target = target_start_command(ARGV(target_path("fork_witness"), *state));
	struct rootscan_client *client = connect_private();

	for (int i = 0; i < 3; i++) {
		await(spins || thread_state(target->pid) == 'S');
		assert_forked(scan_heap_by_fork(client, target->pid), target);
	}
	if (!spins)
		assert_string_equal(prompt(target, '?'), "0 0");
	assert_int_equal(kill(target->pid, SIGUSR1), 0);
	target_finish(target);
}

static void signals_in_flight_arrive_once(void **state)
{
	struct target *target = target_start("signal_loop");
	struct rootscan_client *client = connect_private();

	(void)state;
	for (unsigned i = repetitions(30, 1000); i > 0; i--)
		assert_forked(scan_heap_by_fork(client, target->pid), target);
	target_finish(target);
}

static const uint8_t *below_the_red_zone(struct rootscan_client *client, size_t size)
{
	uint8_t *bytes = allocate(size);

	assert_ok(client, rootscan_read(client, ask_threads(client, NULL)->threads.at[0].sp - size,
					bytes, size));
	return bytes;
}

static void no_frame_stays_in_the_image_or_the_target(void **state)
{
	const size_t size = 16 * RS_KIB;
	struct target *target = target_start("one_leak");
	const struct rootscan_capture_opts *copy =
		OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY);

	(void)state;
	await_all_threads(target->pid, 'S');
	const uint8_t *before = below_the_red_zone(captured(target->pid, copy), size);

	assert_memory_equal(
		below_the_red_zone(captured(target->pid, BY_FORK(ROOTSCAN_CAPTURE_ALL_MEMORY)),
				   size),
		before, size);
	assert_memory_equal(below_the_red_zone(captured(target->pid, copy), size), before, size);
	target_finish(target);
}

struct stream {
	struct target *target;
	struct rootscan_client *client;
	pid_t child;
};

static struct stream stream_from(struct target *target, struct rootscan_client *client)
{
	assert_ok(client, rootscan_suspend(client, target->pid, BY_FORK(ROOTSCAN_CAPTURE_STREAM)));
	assert_int_equal(count_children(target->pid), 1);
	assert_untraced(target->pid);
	return (struct stream){ target, client, children_of(target->pid)[0] };
}

static struct stream stream_start(void)
{
	return stream_from(target_start("fork_ranges"), connect_private());
}

static void assert_reaped(struct stream stream, int status)
{
	assert_status(stream.client, rootscan_resume(stream.client, NULL), status);
	assert_int_equal(count_children(stream.target->pid), 0);
}

static int new_file(void)
{
	return open(format("%s/core", temporary_folder()), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

static void a_stream_shows_the_moment_of_the_fork(void **state)
{
	struct stream stream = stream_start();
	RS_AUTO_CLOSE int file = new_file();

	(void)state;
	assert_string_equal(prompt(stream.target, 'f'), "done");
	assert_ok(stream.client, rootscan_ask_record(stream.client, file, NULL));
	assert_complete(read_answer(stream.client));
	/* Reading has given the child no pages of its own. */
	assert_in_range(strtoul(strstr(read_file(format("/proc/%d/smaps_rollup", stream.child)),
				       "Private_Dirty:") +
					strlen("Private_Dirty:"),
				NULL, 10),
			0, 1024);
	assert_reaped(stream, ROOTSCAN_OK);
	assert_ok(stream.client, rootscan_open(stream.client, file, NULL));
	const struct answer *answer = ask_blocks(stream.client);

	assert_complete(answer);
	assert_forked(answer, stream.target);
	target_finish(stream.target);
}

static void the_child_keeps_no_descriptor_and_outlives_the_target(void **state)
{
	struct stream stream = stream_start();
	RS_AUTO_CLOSE int file = new_file();

	(void)state;
	assert_string_equal(descriptors_of(stream.child), "");
	assert_contains(descriptors_of(stream.target->pid), "memfd:held");
	assert_int_equal(kill(stream.target->pid, SIGKILL), 0);
	assert_null(process_read_line(stream.target->process));
	assert_int_equal(thread_state(stream.child), 't');
	assert_ok(stream.client, rootscan_ask_record(stream.client, file, NULL));
	assert_complete(read_answer(stream.client));
	assert_ok(stream.client, rootscan_resume(stream.client, NULL));
}

static void a_killed_child_fails_the_stream(void **state)
{
	struct stream stream = stream_start();
	RS_AUTO_CLOSE int file = new_file();
	const struct rootscan_record *record;

	(void)state;
	assert_int_equal(kill(stream.child, SIGKILL), 0);
	await(thread_state(stream.child) == 'Z');
	int status = rootscan_ask_record(stream.client, file, NULL);

	while (status >= 0 && (status = rootscan_next(stream.client, &record)) > 0)
		continue;
	assert_status(stream.client, status, ROOTSCAN_ELIMIT);
	assert_contains(rootscan_error(stream.client), "child ended");
	assert_reaped(stream, ROOTSCAN_EEXPIRED);
	target_finish(stream.target);
}

static void the_child_goes_at_the_daemons_limit(void **state)
{
	struct served served = served_start("allow_fork = yes\nmax_hold = 1s");
	struct stream stream = stream_from(target_start("fork_ranges"), served_connect(&served));

	(void)state;
	await(count_children(stream.target->pid) == 0);
	assert_reaped(stream, ROOTSCAN_EEXPIRED);
	assert_contains(rootscan_error(stream.client), "max_hold");
	target_finish(stream.target);
}

static void another_program_reaps_too(void **state)
{
	struct stream stream = stream_start();

	(void)state;
	assert_string_equal(prompt(stream.target, 'x'), "done");
	await(strcmp(read_file(format("/proc/%d/comm", stream.target->pid)), "cat\n") == 0);
	assert_reaped(stream, ROOTSCAN_OK);
	assert_string_equal(prompt(stream.target, '\n'), "");
	target_finish(stream.target);
}

static void a_target_that_keeps_executing_is_left_no_zombie(void **state)
{
	struct target *target = target_start("exec_loop");
	struct rootscan_client *client = connect_private();
	unsigned forks = 0;

	(void)state;
	for (unsigned i = repetitions(30, 550); i > 0; i--)
		if (rootscan_capture(client, target->pid, BY_FORK(ROOTSCAN_CAPTURE_ALL_MEMORY)) ==
		    0)
			forks += strcmp(ask_threads(client, NULL)->summary.snapshot, "fork") == 0;
	assert_true(forks > 0);
	/* Its threads come and go, and hand their children on. */
	assert_string_equal(run(ARGV("pgrep", "--parent", target->pid_text)).out, "");
	target_finish(target);
}

static void a_stopped_target_reaps_and_stays_stopped(void **state)
{
	struct stream stream = stream_start();

	(void)state;
	assert_int_equal(kill(stream.target->pid, SIGSTOP), 0);
	await_all_threads(stream.target->pid, 'T');
	assert_reaped(stream, ROOTSCAN_OK);
	await_all_threads(stream.target->pid, 'T');
	assert_int_equal(kill(stream.target->pid, SIGCONT), 0);
	assert_string_equal(prompt(stream.target, '?'), "done");
	target_finish(stream.target);
}

static void a_target_that_comes_under_seccomp_reaps_if_it_may(void **state)
{
	require_filter_reading();
	struct stream stream = stream_start();

	(void)state;
	assert_string_equal(prompt(stream.target, 's'), "done");
	assert_reaped(stream, ROOTSCAN_OK);
	target_finish(stream.target);
}

static void a_target_in_a_pid_namespace_reaps(void **state)
{
	(void)state;
	require_root();
	if (run(ARGV("unshare", "--pid", "--fork", "true")).status != 0)
		skip();
	struct target *outer = target_start_command(
		ARGV("unshare", "--pid", "--fork", "--kill-child", target_path("one_leak")));
	struct target inner = *outer;

	inner.pid = children_of(outer->pid)[0];
	assert_forked(scan_heap_by_fork(connect_private(), inner.pid), &inner);
	target_finish(outer);
}

static void every_command_takes_the_option(void **state)
{
	struct target *target = target_start("fork_ranges");
	const char *pid = target->pid_text;
	const char *file = format("%s/core", temporary_folder());
	const char *const commands[] = {
		format("leaks %s", pid),
		format("heap %s", pid),
		format("why %s %#lx", pid, target_fact(target, "live")->first),
		format("record %s -o %s", pid, file),
		format("record %s -o %s --stream", pid, file),
		format("diff %s %s", file, pid),
		format("watch %s --count 1", pid),
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(commands); i++) {
		struct outcome outcome = rootscan(format("%s --snapshot fork --json", commands[i]));

		assert_in_range(outcome.status, 0, LEAKS);
		assert_contains(outcome.out, "\"snapshot\":\"fork\"");
	}
	assert_contains(output_with(LEAKS, rootscan(format("leaks %s --snapshot fork", pid))),
			" in 2 stops, forked, copied ");
	assert_int_equal(count_children(target->pid), 0);
	target_finish(target);
}

/* Under a filter that makes the kernel look like 5.10. */
static void an_old_kernel_is_enough(void **state)
{
	struct target *target = target_start("fork_ranges");
	const char *program = build_path("rootscan");
	struct process *process = process_fork();

	(void)state;
	if (process->pid == 0) {
		scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

		if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOTTY), SCMP_SYS(ioctl), 1,
				     SCMP_A1(SCMP_CMP_EQ, RS_PAGEMAP_SCAN, 0)) == 0 &&
		    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EIO), SCMP_SYS(ptrace), 1,
				     SCMP_A0(SCMP_CMP_GE, RS_PTRACE_GET_RSEQ, 0)) == 0 &&
		    seccomp_load(filter) == 0)
			execl(program, program, "leaks", target->pid_text, "--private", "--json",
			      "--snapshot=fork", NULL);
		_exit(FAILED);
	}
	const char *report = read_to_end(process->output);

	assert_int_equal(process_finish(process), LEAKS);
	assert_contains(report, "\"snapshot\":\"fork\"");
	assert_contains(report, "\"leaked_blocks\":1,");
	assert_int_equal(count_children(target->pid), 0);
	target_finish(target);
}

#define CASE(name) live_test_with(#name, a_case_gets_its_answer, #name)
#define WAITING_IN(how) live_test_with("nothing noticed in " how, the_target_notices_nothing, how)

int main(void)
{
	const struct CMUnitTest tests[] = {
		EACH_CASE(CASE),
		CASE(thread_churn),
		CASE(fork_ranges),
		WAITING_IN("read"),
		WAITING_IN("ppoll"),
		WAITING_IN("sleep"),
		WAITING_IN("spin"),
		live_test(signals_in_flight_arrive_once),
		live_test(no_frame_stays_in_the_image_or_the_target),
		live_test(a_stream_shows_the_moment_of_the_fork),
		live_test(the_child_keeps_no_descriptor_and_outlives_the_target),
		live_test(a_killed_child_fails_the_stream),
		live_test(the_child_goes_at_the_daemons_limit),
		live_test(another_program_reaps_too),
		live_test(a_target_that_keeps_executing_is_left_no_zombie),
		live_test(a_stopped_target_reaps_and_stays_stopped),
		live_test(a_target_that_comes_under_seccomp_reaps_if_it_may),
		live_test(a_target_in_a_pid_namespace_reaps),
		live_test(an_old_kernel_is_enough),
		live_test(every_command_takes_the_option),
	};

	return cmocka_run_group_tests_name("fork", tests, NULL, NULL);
}
