/* Connections to private and shared daemons, with clients that behave and clients that do not. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

static struct rootscan_client *connect_to(struct daemon daemon)
{
	return connect_with((struct rootscan_connect_opts){ .socket_path = daemon.socket_path });
}

static void one_daemon_keeps_an_image_for_each_client(void **state)
{
	struct daemon daemon = daemon_start(NULL);
	struct target *targets[] = { target_start("red_zone"), target_start("call_chain") };
	struct rootscan_client *clients[] = { connect_to(daemon), connect_to(daemon) };

	(void)state;
	for (size_t i = 0; i < 2; i++)
		assert_ok(clients[i], rootscan_capture(clients[i], targets[i]->pid, NULL));
	for (size_t i = 0; i < 2; i++) {
		assert_declared_roots(ask_roots(clients[i], NULL), targets[i]);
		target_finish(targets[i]);
	}
}

static void a_client_goes_on_after_a_failure(void **state)
{
	struct target *ended = target_start("red_zone");
	struct target *target = target_start("red_zone");
	struct rootscan_client *client = connect_private();

	(void)state;
	target_finish(ended);
	assert_status(client, rootscan_capture(client, ended->pid, NULL), ROOTSCAN_ENOPROCESS);
	assert_contains(rootscan_error(client), ended->pid_text);
	assert_declared_roots(scan_with(client, target->pid), target);
}

/* Its threads' registers alone are more than a socket holds. */
static struct target *start_large_target(void)
{
	return target_start_command(ARGV(target_path("many_threads"), "500"));
}

static void a_new_question_discards_the_unread_answer(void **state)
{
	struct target *target = start_large_target();
	struct rootscan_client *client = captured(target->pid, NULL);
	const struct rootscan_record *record;

	(void)state;
	assert_ok(client, rootscan_ask_roots(client, NULL));
	assert_status(client, rootscan_next(client, &record), 1);
	const struct answer *answer = ask_threads(client, NULL);

	assert_int_equal(answer->threads.count, target_fact(target, "marks")->second + 1);
	assert_int_equal(answer->roots.count, 0);
}

static void a_nonblocking_client_is_driven_by_poll(void **state)
{
	struct target *target = target_start("vfork_parent");
	struct daemon daemon = daemon_start(NULL);
	struct rootscan_client *client = connect_with((struct rootscan_connect_opts){
		.flags = ROOTSCAN_CONNECT_NONBLOCKING, .socket_path = daemon.socket_path });
	const struct rootscan_record *record;

	(void)state;
	allow_gap("thread-not-stopped");
	/* While the daemon's processes are stopped, a call that waited would never return. */
	assert_int_equal(kill(-daemon.process->pid, SIGSTOP), 0);
	assert_ok(client, rootscan_capture(client, target->pid, NULL));
	assert_status(client, rootscan_next(client, &record), ROOTSCAN_EAGAIN);
	assert_int_equal(kill(-daemon.process->pid, SIGCONT), 0);
	assert_int_equal(read_answer(client)->summary.threads, 2);

	const struct answer *answer =
		ask_roots(client, OPTIONS(roots, .flags = ROOTSCAN_ASK_FRAMES));

	assert_declared_roots(answer, target);
	assert_non_null(find_frame(answer, (uint64_t)target->pid, "main"));
}

static void a_client_that_never_reads_holds_nobody_up(void **state)
{
	struct target *target = start_large_target();
	struct daemon daemon = daemon_start(NULL);
	struct rootscan_client *deaf = connect_to(daemon);
	struct pollfd answer = { .fd = rootscan_fd(deaf), .events = POLLIN };

	(void)state;
	assert_ok(deaf, rootscan_capture(deaf, target->pid, NULL));
	assert_ok(deaf, rootscan_ask_threads(deaf, NULL));
	assert_int_equal(poll(&answer, 1, PATIENCE_US / RS_MILLISECOND), 1);
	assert_untraced(target->pid);
	assert_complete(scan_with(connect_to(daemon), target->pid));
	target_finish(target);
}

static _Noreturn void capture_for_ever(const char *socket_path, pid_t pid)
{
	struct rootscan_client *client;
	int status = rootscan_connect(OPTIONS(connect, .socket_path = socket_path), &client);

	while (status == ROOTSCAN_OK || status == ROOTSCAN_EBUSY)
		status = rootscan_capture(client, pid, NULL);
	_exit(1);
}

/* Returns the client's process at a moment when the daemon traces the target for it. */
static struct process *catch_capture(struct daemon daemon, pid_t pid)
{
	struct process *client = process_fork();
	uint64_t since = rs_now_us();

	if (client->pid == 0)
		capture_for_ever(daemon.socket_path, pid);
	while (thread_tracer(pid) == 0)
		assert_true(rs_now_us() - since < PATIENCE_US);
	return client;
}

static void await_release(pid_t pid)
{
	for (const pid_t *tid = thread_ids(pid); *tid; tid++)
		await(thread_tracer(*tid) == 0 && thread_state(*tid) == 'S');
}

static void a_client_that_dies_in_a_pause_leaves_the_target_running(void **state)
{
	struct target *target = start_large_target();
	struct daemon daemon = daemon_start(NULL);

	(void)state;
	for (int i = 0; i < 5; i++) {
		struct process *client = catch_capture(daemon, target->pid);

		assert_int_equal(kill(client->pid, SIGKILL), 0);
		assert_int_equal(process_finish(client), 128 + SIGKILL);
		await_release(target->pid);
	}
	target_finish(target);
}

static void a_daemon_that_dies_in_a_pause_leaves_the_target_running(void **state)
{
	struct target *target = start_large_target();

	(void)state;
	for (int i = 0; i < 5; i++) {
		struct daemon daemon = daemon_start(NULL);
		struct process *client = catch_capture(daemon, target->pid);

		assert_int_equal(kill(-daemon.process->pid, SIGKILL), 0);
		assert_int_equal(process_finish(client), 1);
		await_release(target->pid);
	}
	target_finish(target);
}

static pid_t only_child(pid_t pid)
{
	const char *path = format("/proc/%d/task/%d/children", pid, pid);
	char *rest;

	if (access(path, R_OK) < 0)
		skip();
	/* The tracer of the connection by which daemon_start() probed may still be there. */
	pid_t child;

	await((child = (pid_t)strtol(read_file(path), &rest, 10)) > 0 && rest[0] && !rest[1]);
	return child;
}

static void the_analyser_is_confined(void **state)
{
	struct daemon daemon = daemon_start(NULL);

	(void)state;
	scan_with(connect_to(daemon), target_start("red_zone")->pid);
	pid_t tracer = only_child(daemon.process->pid);
	const char *analyser = read_file(format("/proc/%d/status", only_child(tracer)));

	assert_contains(read_file(format("/proc/%d/status", tracer)), "Seccomp:\t2\n");
	assert_contains(analyser, "Seccomp:\t2\n");
	assert_contains(analyser, "NoNewPrivs:\t1\n");
	assert_contains(analyser, "CapPrm:\t0000000000000000\n");
	assert_null(strstr(analyser, "Uid:\t0\t"));
}

static void a_process_can_scan_itself(void **state)
{
	void *volatile held = allocate(48);

	(void)state;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	/* Given, because a sanitizer may keep locals off the stack. */
	struct rootscan_range local = { (uintptr_t)&held, (uintptr_t)(&held + 1) };
	struct rootscan_client *client =
		captured(getpid(), OPTIONS(capture, .ranges = &local, .range_count = 1));
	const struct answer *answer =
		ask_roots(client, OPTIONS(roots, .flags = ROOTSCAN_ASK_FRAMES, .stacks = &local,
					  .stack_count = 1));

	assert_non_null(find_root(answer, 0, (uintptr_t)held));
	assert_non_null(find_frame(answer, (uint64_t)getpid(), __func__));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(one_daemon_keeps_an_image_for_each_client),
		live_test(a_client_goes_on_after_a_failure),
		live_test(a_new_question_discards_the_unread_answer),
		live_test(a_nonblocking_client_is_driven_by_poll),
		live_test(a_client_that_never_reads_holds_nobody_up),
		live_test(a_client_that_dies_in_a_pause_leaves_the_target_running),
		live_test(a_daemon_that_dies_in_a_pause_leaves_the_target_running),
		live_test(the_analyser_is_confined),
		live_test(a_process_can_scan_itself),
	};

	return cmocka_run_group_tests_name("library", tests, NULL, NULL);
}
