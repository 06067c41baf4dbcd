/* A stop leaves the target as it was. */
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

enum {
	REPEATS = 100,
	DESCRIPTOR_SIZE = 2048,
	UNTIMED_WAITS = 3,
	TIMED_WAITS = 3
};

/* The target itself checks the number, order and values of its signals. */
static void signals_arrive_once_and_in_order(void **state)
{
	struct target *target = target_start("signal_storm");
	struct rootscan_client *client = connect_private();

	(void)state;
	for (int i = 0; i < REPEATS; i++)
		assert_ok(client, rootscan_capture(client, target->pid, NULL));
	target_finish(target);
}

static void a_stopped_process_stays_stopped(void **state)
{
	struct target *target = target_start("already_stopped");
	struct rootscan_client *client = connect_private();

	(void)state;
	for (int i = 0; i < 10; i++) {
		assert_declared_roots(scan_with(client, target->pid), target);
		await_all_threads(target->pid, 'T');
	}
	target_finish(target);
}

/* Gives the summary of one capture, having checked how many EINTRs the target saw. */
static struct rootscan_summary capture_waits(const char *kinds, uint64_t flags, int eintrs)
{
	struct target *target = target_start_command(ARGV(target_path("waits"), kinds));

	await_all_threads(target->pid, 'S');
	struct rootscan_client *client = captured(target->pid, OPTIONS(capture, .flags = flags));

	await_all_threads(target->pid, 'S');
	target_finish(target);
	assert_string_equal(process_read_line(target->process), format("eintr %d", eintrs));
	return ask_threads(client, NULL)->summary;
}

static void untimed_waits_see_no_eintr(void **state)
{
	struct rootscan_summary summary = capture_waits(NULL, 0, 0);

	(void)state;
	assert_int_equal(summary.restarted_waits, UNTIMED_WAITS);
	assert_int_equal(summary.interrupted_waits, 0);
}

static void timed_waits_are_interrupted_and_counted(void **state)
{
	struct rootscan_summary summary = capture_waits("timed", 0, TIMED_WAITS);

	(void)state;
	assert_int_equal(summary.restarted_waits, UNTIMED_WAITS);
	assert_int_equal(summary.interrupted_waits, TIMED_WAITS);
}

static void timed_waits_are_restarted_on_request(void **state)
{
	struct rootscan_summary summary =
		capture_waits("timed", ROOTSCAN_CAPTURE_RESTART_TIMED_WAITS, 0);

	(void)state;
	assert_int_equal(summary.restarted_waits, UNTIMED_WAITS + TIMED_WAITS);
	assert_int_equal(summary.interrupted_waits, 0);
}

static void a_ring_wait_that_submitted_returns_early_and_is_counted(void **state)
{
	struct target *target = target_start("ring_waits");

	(void)state;
	await_all_threads(target->pid, 'S');
	const struct answer *answer = ask_threads(captured(target->pid, NULL), NULL);

	assert_int_equal(answer->summary.restarted_waits, 1);
	assert_int_equal(answer->summary.interrupted_waits, 1);
	assert_string_equal(process_read_line(target->process), "submitted 1, returned 1");
	await_all_threads(target->pid, 'S');
	target_finish(target);
	assert_null(process_read_line(target->process));
}

/* Each capture catches threads that are still on their way back from the one before. */
static void untimed_waits_survive_captures_in_quick_succession(void **state)
{
	struct target *target = target_start("waits");
	struct rootscan_client *client = connect_private();

	(void)state;
	for (int i = 0; i < REPEATS; i++)
		assert_ok(client, rootscan_capture(client, target->pid, NULL));
	await_all_threads(target->pid, 'S');
	target_finish(target);
	assert_string_equal(process_read_line(target->process), "eintr 0");
}

static void a_thread_that_cannot_stop_is_marked_and_let_go(void **state)
{
	struct target *target = target_start("vfork_parent");
	uint64_t stuck = target_fact(target, "stuck")->first;

	(void)state;
	allow_gap("thread-not-stopped");
	const struct answer *answer = scan(target->pid);

	assert_declared_roots(answer, target);
	assert_true(thread_in(answer, stuck)->flags & ROOTSCAN_THREAD_NOT_STOPPED);
	assert_int_equal(thread_in(answer, (uint64_t)target->pid)->flags, ROOTSCAN_THREAD_MAIN);
	assert_null(rootscan_thread_register(thread_in(answer, stuck), "rbx"));
	assert_int_equal(gap_in(answer, "thread-not-stopped")->tid, stuck);
	/* The tracer still lives, so an interrupt left pending would stop the thread for good. */
	assert_untraced(target->pid);
	target_finish(target);
}

static void a_dead_main_thread_is_left_out(void **state)
{
	struct target *target = target_start("zombie_leader");
	const struct answer *answer = scan(target->pid);

	(void)state;
	assert_int_equal(answer->summary.pid, target->pid);
	assert_int_equal(answer->threads.count, 1);
	assert_non_null(find_frame(answer, target_fact(target, "root")->first, "survivor"));
	target_finish(target);
}

static bool has_root(const struct answer *answer, uint64_t value)
{
	for (size_t i = 0; i < answer->roots.count; i++)
		if (answer->roots.at[i].value == value)
			return true;
	return false;
}

/* A thread that has yet to start has its argument only in its descriptor, so scan those too. */
static const struct answer *roots_with_descriptors(struct rootscan_client *client)
{
	const struct answer *threads = ask_threads(client, NULL);
	size_t count = threads->threads.count;
	struct rootscan_range *descriptors = allocate(count * sizeof *descriptors);

	for (size_t i = 0; i < count; i++) {
		const struct rootscan_register *pointer =
			rootscan_thread_register(&threads->threads.at[i], "fs_base");

		if (pointer)
			descriptors[i] =
				(struct rootscan_range){ pointer->value[0],
							 pointer->value[0] + DESCRIPTOR_SIZE };
	}
	return ask_roots(client, OPTIONS(roots, .stacks = descriptors, .stack_count = count));
}

/* A relay's baton is always with one of its threads, so to miss it is to have missed a thread. */
static void no_thread_of_a_relay_escapes(void **state)
{
	enum {
		RELAYS = 3
	};
	struct target *target = target_start("thread_churn");
	struct rootscan_client *client = connect_private();

	(void)state;
	for (int i = 0; i < REPEATS; i++) {
		assert_ok(client, rootscan_capture(client, target->pid, NULL));
		const struct answer *answer = roots_with_descriptors(client);

		assert_true(answer->threads.count > RELAYS);
		for (size_t relay = 0; relay < RELAYS; relay++)
			assert_true(has_root(answer, target->facts.at[relay].first));
	}
	assert_untraced(target->pid);
	target_finish(target);
}

static bool is_on_a_stack(const struct answer *answer, uint64_t address)
{
	for (size_t i = 0; i < answer->stacks.count; i++)
		if (answer->stacks.at[i].start <= address && address < answer->stacks.at[i].end)
			return true;
	return false;
}

static void a_process_that_keeps_executing_is_captured_or_called_busy(void **state)
{
	struct target *target = target_start("exec_loop");
	struct rootscan_client *client = connect_private();
	int captures = 0;

	(void)state;
	/* A thread may be caught inside execve, or before it has begun. */
	allow_gap("thread-not-stopped");
	allow_gap("memory-not-captured");
	for (int i = 0; i < REPEATS; i++) {
		int status = rootscan_capture(client, target->pid, NULL);

		if (status == ROOTSCAN_EBUSY)
			continue;
		assert_ok(client, status);
		const struct answer *answer = ask_roots(client, NULL);

		/* Registers from before an exec would point at no stack of the new program. */
		assert_in_range(answer->threads.count, 1, 3);
		for (size_t t = 0; t < answer->threads.count; t++)
			assert_true(is_on_a_stack(answer, answer->threads.at[t].sp));
		captures++;
	}
	assert_true(captures > 0);
	target_finish(target);
}

static void only_selected_threads_are_stopped(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("waits"), "timed"));
	const pid_t *tids = thread_ids(target->pid);
	const pid_t chosen[] = { tids[2], tids[1] };

	(void)state;
	await_all_threads(target->pid, 'S');
	const struct answer *answer = ask_threads(
		captured(target->pid, OPTIONS(capture, .threads = chosen, .thread_count = 2)),
		NULL);

	assert_int_equal(answer->threads.count, 2);
	assert_int_equal(thread_in(answer, (uint64_t)chosen[0])->flags, 0);
	assert_int_equal(thread_in(answer, (uint64_t)chosen[1])->flags, 0);
	await_all_threads(target->pid, 'S');
	target_finish(target);
	assert_string_equal(process_read_line(target->process), "eintr 0");
}

static void a_thread_of_another_process_cannot_be_selected(void **state)
{
	struct target *target = target_start("red_zone");
	const pid_t chosen[] = { target->pid, target_start("red_zone")->pid };
	struct rootscan_client *client = connect_private();

	(void)state;
	assert_status(client,
		      rootscan_capture(client, target->pid,
				       OPTIONS(capture, .threads = chosen, .thread_count = 2)),
		      ROOTSCAN_ENOPROCESS);
	assert_contains(rootscan_error(client), format("%d", chosen[1]));
	target_finish(target);
}

static void a_thread_id_stands_for_its_process(void **state)
{
	struct target *target = target_start("red_zone");
	const struct answer *answer = scan((pid_t)target_fact(target, "root")->first);

	(void)state;
	assert_int_equal(answer->summary.pid, target->pid);
	assert_int_equal(answer->threads.count, 2);
}

static void another_tracer_of_one_thread_is_named(void **state)
{
	struct target *target = target_start("red_zone");
	pid_t worker = (pid_t)target_fact(target, "root")->first;
	struct rootscan_client *client = connect_private();
	struct process *tracer = process_fork();

	(void)state;
	if (tracer->pid == 0)
		_exit(ptrace(PTRACE_SEIZE, worker, NULL, NULL) < 0 || getchar() != EOF);
	await(thread_tracer(worker) == tracer->pid);
	assert_status(client, rootscan_capture(client, target->pid, NULL), ROOTSCAN_EBUSY);
	assert_contains(rootscan_error(client), format("traced by process %d", tracer->pid));
	assert_int_equal(thread_tracer(target->pid), 0);
	assert_int_equal(process_finish(tracer), 0);
	assert_declared_roots(scan_with(client, target->pid), target);
	target_finish(target);
}

static void a_pause_over_its_limit_is_given_up_without_harm(void **state)
{
	struct target *target = target_start("waits");
	struct rootscan_client *client = connect_private();

	(void)state;
	assert_status(client,
		      rootscan_capture(client, target->pid, OPTIONS(capture, .max_pause_us = 1)),
		      ROOTSCAN_ELIMIT);
	assert_untraced(target->pid);
	await_all_threads(target->pid, 'S');
	target_finish(target);
	assert_string_equal(process_read_line(target->process), "eintr 0");
}

static void ten_thousand_threads_are_all_scanned(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("many_threads"), "10000"));
	const struct fact *marks = target_fact(target, "marks");
	struct rootscan_range range = { marks->first, marks->first + marks->second };
	struct rootscan_client *client =
		captured(target->pid, OPTIONS(capture, .max_pause_us = PATIENCE_US));
	const struct answer *answer =
		ask_roots(client, OPTIONS(roots, .flags = ROOTSCAN_ASK_FRAMES, .targets = &range,
					  .target_count = 1));
	char *seen = allocate(marks->second);

	(void)state;
	assert_complete(answer);
	assert_int_equal(answer->threads.count, marks->second + 1);
	for (size_t i = 0; i < answer->roots.count; i++)
		if (strcmp(answer->roots.at[i].function, "worker") == 0)
			seen[answer->roots.at[i].value - range.start] = 1;
	assert_null(memchr(seen, 0, marks->second));
	assert_untraced(target->pid);
	target_finish(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(signals_arrive_once_and_in_order),
		live_test(a_stopped_process_stays_stopped),
		live_test(untimed_waits_see_no_eintr),
		live_test(timed_waits_are_interrupted_and_counted),
		live_test(timed_waits_are_restarted_on_request),
		live_test(a_ring_wait_that_submitted_returns_early_and_is_counted),
		live_test(untimed_waits_survive_captures_in_quick_succession),
		live_test(a_thread_that_cannot_stop_is_marked_and_let_go),
		live_test(a_dead_main_thread_is_left_out),
		live_test(no_thread_of_a_relay_escapes),
		live_test(a_process_that_keeps_executing_is_captured_or_called_busy),
		live_test(only_selected_threads_are_stopped),
		live_test(a_thread_of_another_process_cannot_be_selected),
		live_test(a_thread_id_stands_for_its_process),
		live_test(another_tracer_of_one_thread_is_named),
		live_test(a_pause_over_its_limit_is_given_up_without_harm),
		live_test(ten_thousand_threads_are_all_scanned),
	};

	return cmocka_run_group_tests_name("stop", tests, NULL, NULL);
}
