/* Holding another process, with clients and daemons that behave and that do not. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/mock_daemon.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

enum {
	COUNTERS = 3,
	TICK_US = 100,
	A_WHILE_US = 50000
};

#define SHORT_LEASE_US (500 * RS_MILLISECOND)
/* Longer than any await(), which so cannot be satisfied by the lease's end. */
#define LONG_LEASE_US (2 * PATIENCE_US)

/* In memory shared with the target, one for each of its threads. The first is the main one. */
struct counter {
	_Atomic pid_t tid;
	_Atomic uint64_t ticks;
};

static struct counter *counters;
/* Only the target's copy is filled. It is on no stack, and takes several records to send. */
static uint32_t numbers[3 * RS_MIB / sizeof(uint32_t)];

static void *count(void *argument)
{
	struct counter *counter = argument;

	for (counter->tid = gettid();; usleep(TICK_US))
		counter->ticks++;
	return NULL;
}

static void unmap_counters(void *memory)
{
	munmap(memory, COUNTERS * sizeof *counters);
}

static void await_ticks(const struct counter *counter)
{
	uint64_t before = counter->ticks;

	await(counter->ticks > before);
}

static pid_t start_counting(void)
{
	counters = defer(unmap_counters,
			 mmap(NULL, COUNTERS * sizeof *counters, PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	pid_t pid = process_fork()->pid;
	pthread_t thread;

	if (pid == 0) {
		for (uint32_t i = 0; i < RS_COUNT(numbers); i++)
			numbers[i] = i;
		for (size_t i = 1; i < COUNTERS; i++)
			pthread_create(&thread, NULL, count, &counters[i]);
		count(counters);
	}
	for (size_t i = 0; i < COUNTERS; i++)
		await_ticks(&counters[i]);
	return pid;
}

static void assert_standing_still(size_t first)
{
	uint64_t before[COUNTERS];

	for (size_t i = first; i < COUNTERS; i++)
		before[i] = counters[i].ticks;
	usleep(A_WHILE_US);
	for (size_t i = first; i < COUNTERS; i++) {
		assert_int_equal(thread_state(counters[i].tid), 't');
		assert_int_equal(counters[i].ticks, before[i]);
	}
}

static void await_running(void)
{
	for (size_t i = 0; i < COUNTERS; i++)
		await_ticks(&counters[i]);
	assert_untraced(counters->tid);
}

static int suspend(struct rootscan_client *client, pid_t pid, uint64_t lease_us)
{
	return rootscan_suspend(client, pid, OPTIONS(capture, .max_pause_us = lease_us));
}

static struct rootscan_client *holding(pid_t pid, uint64_t lease_us)
{
	struct rootscan_client *client = connect_private();

	assert_ok(client, suspend(client, pid, lease_us));
	return client;
}

static struct rootscan_client *connect_to(struct daemon daemon)
{
	return connect_with((struct rootscan_connect_opts){ .socket_path = daemon.socket_path });
}

static int read_number(struct rootscan_client *client)
{
	uint32_t number;

	return rootscan_read(client, (uintptr_t)&numbers[1], &number, sizeof number);
}

static void threads_stand_still_until_resumed(void **state)
{
	struct rootscan_client *client = connect_with((struct rootscan_connect_opts){
		.flags = *state ? ROOTSCAN_CONNECT_NONBLOCKING : 0 });
	pid_t pid = start_counting();

	for (int round = 0; round < 3; round++) {
		uint64_t pause_us = 0;

		assert_ok(client, suspend(client, pid, LONG_LEASE_US));
		assert_standing_still(0);
		assert_ok(client, rootscan_resume(client, &pause_us));
		assert_true(pause_us >= A_WHILE_US);
		await_running();
	}
}

static void a_hold_gives_contexts_and_roots(void **state)
{
	struct target *target = target_start("red_zone");
	const struct fact *root = target_fact(target, "root");
	struct rootscan_client *client = holding(target->pid, LONG_LEASE_US);
	const struct rootscan_thread *thread = thread_in(ask_threads(client, NULL), root->first);
	uint64_t word = 0;

	(void)state;
	assert_int_equal(rootscan_thread_register(thread, "rsp")->value[0], thread->sp);
	assert_ok(client, rootscan_read(client, thread->sp - sizeof word, &word, sizeof word));
	assert_int_equal(word, root->second);
	assert_declared_roots(ask_roots(client, NULL), target);
	assert_ok(client, rootscan_resume(client, NULL));
	assert_declared_roots(ask_roots(client, NULL), target);
	target_finish(target);
}

static void a_hold_reads_any_memory(void **state)
{
	struct rootscan_client *client = holding(start_counting(), LONG_LEASE_US);
	uint32_t *copy = allocate(sizeof numbers);

	(void)state;
	assert_ok(client, rootscan_read(client, (uintptr_t)numbers, copy, sizeof numbers));
	for (uint32_t i = 0; i < RS_COUNT(numbers); i++)
		assert_int_equal(copy[i], i);
	assert_ok(client, rootscan_read(client, 0, NULL, 0));
	assert_status(client, rootscan_read(client, 0, copy, 1), ROOTSCAN_EMISSING);
	assert_contains(rootscan_error(client), "nothing is mapped");
	assert_status(client, rootscan_read(client, UINT64_MAX, copy, 2), ROOTSCAN_EINVAL);
	assert_standing_still(0);
	assert_ok(client, rootscan_resume(client, NULL));
	assert_status(client, read_number(client), ROOTSCAN_EMISSING);
}

static void a_lease_ends_without_the_client(void **state)
{
	pid_t pid = start_counting();
	struct rootscan_client *client = holding(pid, SHORT_LEASE_US);

	(void)state;
	await_running();
	assert_status(client, read_number(client), ROOTSCAN_EMISSING);
	assert_status(client, rootscan_resume(client, NULL), ROOTSCAN_EEXPIRED);
	assert_contains(rootscan_error(client), "stale");
	assert_status(client, read_number(client), ROOTSCAN_EMISSING);
	assert_ok(client, suspend(client, pid, LONG_LEASE_US));
	assert_ok(client, read_number(client));
	assert_ok(client, rootscan_resume(client, NULL));
}

static void a_named_thread_keeps_running(void **state)
{
	pid_t pid = start_counting();
	struct rootscan_client *client = connect_private();

	(void)state;
	assert_ok(client, rootscan_suspend(client, pid,
					   OPTIONS(capture, .max_pause_us = LONG_LEASE_US,
						   .running = &pid, .running_count = 1)));
	await_ticks(counters);
	assert_int_equal(thread_tracer(pid), 0);
	assert_standing_still(1);
	const struct answer *answer = ask_roots(client, NULL);

	assert_complete(answer);
	assert_int_equal(answer->threads.count, COUNTERS - 1);
	assert_null(find_stack(answer, (uint64_t)pid, ROOTSCAN_STACK_MAIN));
	assert_ok(client, rootscan_resume(client, NULL));
}

/* A client in a process of its own. It prints a line once it holds, and resumes at the end of its
 * input. Its exit status is the negated result. */
static struct process *start_holder(struct daemon daemon, pid_t pid, uint64_t lease_us)
{
	struct process *process = process_fork();
	struct rootscan_client *client;
	char byte;

	if (process->pid != 0)
		return process;
	int status = rootscan_connect(OPTIONS(connect, .socket_path = daemon.socket_path), &client);

	if (status == 0 && (status = suspend(client, pid, lease_us)) == 0 &&
	    write(STDOUT_FILENO, "held\n", 5) == 5 && read(STDIN_FILENO, &byte, 1) == 0)
		status = rootscan_resume(client, NULL);
	_exit(-status);
}

static void the_death_of_the_client_ends_the_hold(void **state)
{
	struct process *holder = start_holder(daemon_start(NULL), start_counting(), LONG_LEASE_US);

	(void)state;
	assert_non_null(process_read_line(holder));
	assert_standing_still(0);
	assert_int_equal(kill(holder->pid, SIGKILL), 0);
	await_running();
}

static void a_stopped_client_loses_its_lease(void **state)
{
	struct process *holder = start_holder(daemon_start(NULL), start_counting(), SHORT_LEASE_US);

	(void)state;
	assert_non_null(process_read_line(holder));
	assert_int_equal(kill(holder->pid, SIGSTOP), 0);
	await_running();
	assert_int_equal(kill(holder->pid, SIGCONT), 0);
	assert_int_equal(process_finish(holder), -ROOTSCAN_EEXPIRED);
}

static void a_client_that_never_reads_loses_its_lease(void **state)
{
	/* Its threads' registers are more than a socket holds. */
	struct target *target = target_start_command(ARGV(target_path("many_threads"), "500"));
	struct rootscan_client *client = holding(target->pid, 4 * SHORT_LEASE_US);

	(void)state;
	assert_ok(client, rootscan_ask_threads(client, NULL));
	await_all_threads(target->pid, 'S');
	assert_untraced(target->pid);
	assert_status(client, rootscan_resume(client, NULL), ROOTSCAN_EEXPIRED);
	target_finish(target);
}

static void a_target_killed_during_the_hold_can_be_reaped(void **state)
{
	struct target *target = target_start("red_zone");
	struct rootscan_client *client = holding(target->pid, LONG_LEASE_US);

	(void)state;
	assert_int_equal(kill(target->pid, SIGKILL), 0);
	assert_int_equal(process_finish(target->process), 128 + SIGKILL);
	assert_status(client, rootscan_resume(client, NULL), ROOTSCAN_ENOPROCESS);
}

static void calls_out_of_order_change_nothing(void **state)
{
	pid_t pid = start_counting();
	struct rootscan_client *client = connect_private();

	(void)state;
	assert_status(client, rootscan_resume(client, NULL), ROOTSCAN_EINVAL);
	assert_status(client, read_number(client), ROOTSCAN_EINVAL);
	assert_status(client,
		      rootscan_capture(client, pid,
				       OPTIONS(capture, .running = &pid, .running_count = 1)),
		      ROOTSCAN_EINVAL);
	assert_ok(client, rootscan_capture(client, pid, NULL));
	assert_status(client, rootscan_resume(client, NULL), ROOTSCAN_EINVAL);
	assert_ok(client, suspend(client, pid, LONG_LEASE_US));
	assert_status(client, suspend(client, pid, LONG_LEASE_US), ROOTSCAN_EINVAL);
	assert_status(client, rootscan_capture(client, pid, NULL), ROOTSCAN_EINVAL);
	assert_contains(rootscan_error(client), "rootscan_resume()");
	assert_standing_still(0);
	assert_ok(client, rootscan_resume(client, NULL));
	assert_status(client, rootscan_resume(client, NULL), ROOTSCAN_EINVAL);
	await_running();
}

static void a_lease_beyond_max_hold_is_refused(void **state)
{
	struct rootscan_client *client = connect_to(daemon_start(NULL));
	pid_t pid = start_counting();

	(void)state;
	assert_status(client, suspend(client, pid, 60 * RS_SECOND + 1), ROOTSCAN_ELIMIT);
	assert_contains(rootscan_error(client), "max_hold");
	await_running();
	assert_ok(client, suspend(client, pid, 60 * RS_SECOND));
	assert_ok(client, rootscan_resume(client, NULL));
}

static void two_holders_take_turns(void **state)
{
	struct daemon daemon = daemon_start(NULL);
	pid_t pid = start_counting();
	struct rootscan_client *first = holding(pid, LONG_LEASE_US);
	pid_t first_tracer = thread_tracer(pid);
	struct process *second = start_holder(daemon, pid, LONG_LEASE_US);

	(void)state;
	sleep(1); /* longer than a lock is honoured whose owner traces nothing */
	assert_int_equal(thread_tracer(pid), first_tracer);
	assert_ok(first, rootscan_resume(first, NULL));
	assert_non_null(process_read_line(second));
	assert_standing_still(0);
	assert_int_equal(process_finish(second), 0);
	await_running();
}

static void a_stopped_tracer_dies_and_the_target_runs_on(void **state)
{
	struct daemon daemon = daemon_start(NULL);
	struct rootscan_client *client = connect_to(daemon);
	pid_t pid = start_counting();

	assert_ok(client, suspend(client, pid, 2 * SHORT_LEASE_US));
	pid_t tracer = thread_tracer(pid);

	assert_true(tracer > 0);
	/* The daemon leads a process group, of the supervisor, tracers and analysers. */
	assert_int_equal(kill(*state ? -daemon.process->pid : tracer, SIGSTOP), 0);
	await(thread_state(tracer) == 'T');
	await_running();
	await(thread_state(tracer) == 0);
	assert_status(client, rootscan_resume(client, NULL), ROOTSCAN_EDAEMON);
}

static void fail_to_analyse(const struct rs_handover *handover)
{
	struct rs_error err;
	struct rs_link_done done = { rs_fail_memory(&err) };

	rs_channel_send_error(handover->client, &err, &err);
	rs_link_send(handover->link, RS_LINK_DONE, &done, &err);
}

static void a_suspend_that_the_analyser_fails_holds_nothing(void **state)
{
	pid_t pid = start_counting();
	struct rootscan_client *client =
		connect_to((struct daemon){ .socket_path = mock_analyser_start(fail_to_analyse) });

	(void)state;
	assert_status(client, suspend(client, pid, LONG_LEASE_US), ROOTSCAN_ENOMEM);
	await_running();
	assert_status(client, rootscan_resume(client, NULL), ROOTSCAN_EINVAL);
}

static void fail_after_own_lease(const struct rs_handover *handover)
{
	struct rs_link_recapture hold = { .memo = &handover->memo, .memo_count = 1, .hold = 1 };
	struct rs_message none;
	struct rs_error err;

	if (!handover->held) {
		rs_link_send(handover->link, RS_LINK_RECAPTURE, &hold, &err);
		return;
	}
	rs_channel_receive(handover->link, 2 * SHORT_LEASE_US / RS_MILLISECOND, &none, &err);
	fail_to_analyse(handover);
}

static void an_error_after_the_analysers_lease_is_the_only_one(void **state)
{
	pid_t pid = start_counting();
	struct rootscan_client *client = connect_to(
		(struct daemon){ .socket_path = mock_analyser_start(fail_after_own_lease) });

	(void)state;
	assert_status(client,
		      rootscan_capture(client, pid,
				       OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_PRECISE,
					       .max_pause_us = SHORT_LEASE_US)),
		      ROOTSCAN_ENOMEM);
	assert_ok(client, rootscan_capture(client, pid,
					   OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_CHECK_ONLY)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(threads_stand_still_until_resumed),
		live_test_with("a_nonblocking_client_holds_too", threads_stand_still_until_resumed,
			       "nonblocking"),
		live_test(a_hold_gives_contexts_and_roots),
		live_test(a_hold_reads_any_memory),
		live_test(a_lease_ends_without_the_client),
		live_test(a_named_thread_keeps_running),
		live_test(the_death_of_the_client_ends_the_hold),
		live_test(a_stopped_client_loses_its_lease),
		live_test(a_client_that_never_reads_loses_its_lease),
		live_test(a_target_killed_during_the_hold_can_be_reaped),
		live_test(calls_out_of_order_change_nothing),
		live_test(a_lease_beyond_max_hold_is_refused),
		live_test(a_suspend_that_the_analyser_fails_holds_nothing),
		live_test(an_error_after_the_analysers_lease_is_the_only_one),
		live_test(two_holders_take_turns),
		live_test(a_stopped_tracer_dies_and_the_target_runs_on),
		live_test_with("a_tracer_dies_though_the_whole_daemon_is_stopped",
			       a_stopped_tracer_dies_and_the_target_runs_on, "all"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
