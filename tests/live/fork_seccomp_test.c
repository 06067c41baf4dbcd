/* A process under seccomp is forked if its filters allow each call, and survives either way. */
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/syscall.h>

#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/forks.h"
#include "tests/support/leaks.h"
#include "tests/support/served.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

struct filter {
	const char *mode;
	unsigned action;
	int call;
	const char *why; /* NULL if it is forked */
};

static struct target *start_under(struct filter filter)
{
	const char *program = target_path("fork_filtered");

	require_filter_reading();
	struct target *target =
		target_start_command(filter.mode ? ARGV(program, filter.mode)
						 : ARGV(program, format("%u", filter.action),
							format("%d", filter.call)));

	await_all_threads(target->pid, 'S');
	return target;
}

static struct target *start_under_lenient_filters(void)
{
	return start_under((struct filter){ .action = SECCOMP_RET_KILL_PROCESS, .call = SYS_bpf });
}

static void assert_scanned(struct rootscan_client *client, struct target *target, const char *why)
{
	uint64_t filters = status_number(target->pid, "Seccomp_filters", 10);
	const struct answer *answer = scan_heap_by_fork(client, target->pid);

	if (why)
		assert_says_why(answer, why);
	else
		assert_string_equal(answer->summary.snapshot, "fork");
	assert_declared_leaks(answer, target);
	assert_int_equal(count_children(target->pid), 0);
	await_all_threads(target->pid, 'S');
	assert_string_equal(prompt(target, '?'), "done");
	assert_int_equal(status_number(target->pid, "Threads", 10), 3);
	assert_int_equal(status_number(target->pid, "Seccomp_filters", 10), filters);
}

static void the_filter_decides(void **state)
{
	const struct filter *filter = *state;

	assert_scanned(connect_private(), start_under(*filter), filter->why);
}

static void a_copy_after_a_refusal_causes_no_forbidden_restart(void **state)
{
	struct target *target = start_under(
		(struct filter){ .action = SECCOMP_RET_KILL_PROCESS, .call = SYS_restart_syscall });

	(void)state;
	assert_string_equal(prompt(target, 'c'), "done");
	assert_scanned(connect_private(), target, "clone");
}

static void copies_and_holds_cause_no_forbidden_restart(void **state)
{
	struct target *target = start_under(
		(struct filter){ .action = SECCOMP_RET_KILL_PROCESS, .call = SYS_restart_syscall });
	struct rootscan_client *client = connect_private();

	(void)state;
	assert_declared_leaks(scan_heap(client, target->pid), target);
	for (int i = 0; i < 3; i++) {
		await_all_threads(target->pid, 'S');
		assert_ok(client, rootscan_suspend(client, target->pid, NULL));
		assert_ok(client, rootscan_resume(client, NULL));
	}
	await_all_threads(target->pid, 'S');
	assert_string_equal(prompt(target, '?'), "done");
}

static void a_filter_against_reaping_leaves_a_zombie(void **state)
{
	struct target *target = start_under_lenient_filters();
	struct rootscan_client *client = connect_private();

	(void)state;
	assert_ok(client, rootscan_suspend(client, target->pid, BY_FORK(ROOTSCAN_CAPTURE_STREAM)));
	assert_string_equal(prompt(target, 'w'), "done");
	assert_ok(client, rootscan_resume(client, NULL));
	assert_int_equal(thread_state(children_of(target->pid)[0]), 'Z');
	assert_string_equal(prompt(target, '?'), "done");
	target_finish(target);
}

static bool administers(pid_t pid)
{
	return status_number(pid, "CapPrm", 16) >> CAP_SYS_ADMIN & 1;
}

static void a_daemon_must_be_told_to_read_filters(void **state)
{
	struct target *target = start_under_lenient_filters();
	struct served served = served_start("allow_fork = yes");

	(void)state;
	assert_int_equal(count_children(served.supervisor->pid), 0);
	assert_scanned(served_connect(&served), target, "set read_filters");
	assert_contains(
		shell(format("rootscan doctor %d --socket %s", target->pid, served.socket_path))
			.out,
		"set read_filters");
}

static void only_the_helper_has_the_capability(void **state)
{
	struct target *target = start_under_lenient_filters();
	struct served served = served_start("allow_fork = yes\nread_filters = yes");
	struct rootscan_client *client = served_connect(&served);
	pid_t helper = children_of(served.supervisor->pid)[0];

	(void)state;
	assert_scanned(client, target, NULL);
	assert_int_equal(status_number(helper, "CapPrm", 16),
			 1 << CAP_SYS_ADMIN | 1 << CAP_SYS_PTRACE | 1 << CAP_SYS_NICE);
	assert_false(administers(served.supervisor->pid));
	assert_false(administers(newest_child(served.supervisor->pid)));
	assert_int_equal(kill(helper, SIGKILL), 0);
	await(count_children(served.supervisor->pid) == 1);
	assert_scanned(client, target, "cannot be reached");
}

#define FILTER(name, ...) \
	live_test_with(name, the_filter_decides, (&(struct filter){ __VA_ARGS__ }))
#define GIVES(verdict, name, reason)                                                    \
	FILTER(#verdict " " #name, .action = SECCOMP_RET_##verdict, .call = SYS_##name, \
	       .why = (reason))

int main(void)
{
	const struct CMUnitTest tests[] = {
		GIVES(KILL_PROCESS, fork, NULL),
		GIVES(LOG, clone, NULL),
		GIVES(KILL_PROCESS, restart_syscall, NULL),
		GIVES(KILL_PROCESS, clone, "kills for clone"),
		GIVES(ERRNO, clone, "refuses clone"),
		GIVES(TRAP, wait4, "SIGSYS for wait4"),
		GIVES(TRACE, getpid, "a tracer about getpid"),
		GIVES(USER_NOTIF, close_range, "a supervisor about close_range"),
		GIVES(KILL_THREAD, rt_sigreturn, "kills for rt_sigreturn"),
		GIVES(KILL_THREAD, exit, "kills for exit"),
		FILTER("by address", "ip", .why = "kills for clone"),
		FILTER("of the main thread alone", "main", .why = NULL),
		FILTER("strict mode", "strict", .why = "strict mode"),
		live_test(a_copy_after_a_refusal_causes_no_forbidden_restart),
		live_test(copies_and_holds_cause_no_forbidden_restart),
		live_test(a_filter_against_reaping_leaves_a_zombie),
		live_test(a_daemon_must_be_told_to_read_filters),
		live_test(only_the_helper_has_the_capability),
	};

	return cmocka_run_group_tests_name("fork_seccomp", tests, NULL, NULL);
}
