/* Where a fork cannot be shown safe, the target is copied and the answer says why. */
#include <string.h>

#include "libthread/fork_safety.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/forks.h"
#include "tests/support/groups.h"
#include "tests/support/leaks.h"
#include "tests/support/served.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

static void assert_copied(struct rootscan_client *client, struct target *target, const char *why)
{
	size_t children = count_children(target->pid);
	const struct answer *answer = scan_heap_by_fork(client, target->pid);

	assert_says_why(answer, why);
	assert_declared_leaks(answer, target);
	assert_int_equal(count_children(target->pid), children);
	assert_untraced(target->pid);
}

struct hazard {
	const char *program;
	const char *argument;
	const char *why;
	const char *gap; /* if it also makes the answer incomplete */
};

static void a_hazard_is_named(void **state)
{
	const struct hazard *hazard = *state;
	struct target *target =
		target_start_command(ARGV(target_path(hazard->program), hazard->argument));

	if (hazard->gap)
		allow_gap(hazard->gap);
	if (hazard->argument)
		await_all_threads(target->pid, 'S');
	assert_copied(connect_private(), target, hazard->why);
	target_finish(target);
}

struct limit {
	const char *controller, *file, *old_file, *value, *lifted;
	const char *why;
};

static void a_limit_is_named(void **state)
{
	const struct limit *limit = *state;
	const char *file = group_start(limit->controller, limit->file, limit->old_file);
	struct target *target = target_start("fork_ranges");

	await_all_threads(target->pid, 'S');
	group_add(file, target->pid);
	write_file(file, limit->value);
	assert_copied(connect_private(), target, limit->why);
	write_file(file, limit->lifted);
	assert_string_equal(prompt(target, '?'), "done");
	assert_int_equal(count_children(target->pid), 0);
	target_finish(target);
}

/* By the text of a status file, since few machines can run such a process. */
static void a_shadow_stack_is_named(void **state)
{
	static const char *const features[] = { "", "wrss", "shstk", "shstk wrss " };
	struct rs_proc_text status;
	struct rs_error err;

	(void)state;
	for (size_t i = 0; i < RS_COUNT(features); i++) {
		status.length = (size_t)(stpcpy(status.bytes,
						format("Seccomp:\t0\nx86_Thread_features:\t%s\n"
						       "x86_Thread_features_locked:\tshstk\n",
						       features[i])) -
					 status.bytes);
		assert_int_equal(rs_fork_check_status(&status, &err),
				 i < 2 ? RS_OK : RS_EUNSUPPORTED);
	}
	assert_contains(err.message, "shadow stack");
}

static void a_daemon_must_allow_it(void **state)
{
	struct target *target = target_start("one_leak");
	struct served served = served_start("");
	const char *command = format("rootscan leaks %d --snapshot fork --socket %s", target->pid,
				     served.socket_path);

	(void)state;
	assert_copied(served_connect(&served), target, "allow_fork");
	assert_contains(shell(command).out, "copied instead of forking: this daemon");
	assert_contains(shell(format("rootscan watch %d --count 1 --snapshot fork --socket %s",
				     target->pid, served.socket_path))
				.out,
			"allow_fork");
	assert_contains(shell(format("%s --json", command)).out, "\"code\":\"snapshot-fallback\"");
	target_finish(target);
}

static void a_request_without_it_narrows_the_filter(void **state)
{
	struct target *target = target_start("one_leak");
	struct served served = served_start("allow_fork = yes");
	struct rootscan_client *client = served_connect(&served);

	(void)state;
	assert_string_equal(scan_heap_by_fork(client, target->pid)->summary.snapshot, "fork");
	pid_t tracer = newest_child(served.supervisor->pid);
	uint64_t filters = status_number(tracer, "Seccomp_filters", 10);

	assert_null(find_note(scan_heap(client, target->pid), "snapshot-fallback"));
	assert_int_equal(status_number(tracer, "Seccomp_filters", 10), filters + 1);
	assert_copied(client, target, "connect again");
	target_finish(target);
}

static void some_captures_gain_nothing_by_it(void **state)
{
	struct target *target = target_start("one_leak");
	struct rootscan_client *client = captured(target->pid, BY_FORK(0));

	(void)state;
	assert_says_why(ask_roots(client, NULL), "only the stacks");
	assert_ok(client,
		  rootscan_suspend(client, target->pid, BY_FORK(ROOTSCAN_CAPTURE_ALL_MEMORY)));
	assert_says_why(ask_blocks(client), "a hold");
	assert_ok(client, rootscan_resume(client, NULL));
	assert_contains(output(rootscan("leaks --snapshot fork --at-exit -- true")), "is exiting");
	target_finish(target);
}

static void a_stream_falls_back_to_a_hold(void **state)
{
	struct target *target = target_start("seccomp_filter");
	const char *file = format("%s/core", temporary_folder());

	(void)state;
	assert_contains(output(rootscan(format("record %d -o %s --stream --snapshot fork",
					       target->pid, file))),
			"under seccomp");
	assert_int_equal(rootscan(format("leaks %s", file)).status, LEAKS);
	target_finish(target);
}

#define TARGET(program, ...)                       \
	live_test_with(program, a_hazard_is_named, \
		       (&(struct hazard){ program, .why = __VA_ARGS__ }))
#define HAZARD(name, why)                       \
	live_test_with(name, a_hazard_is_named, \
		       (&(struct hazard){ "fork_hazards", name, why, NULL }))
#define LIMIT(controller, ...) \
	live_test_with(controller, a_limit_is_named, (&(struct limit){ controller, __VA_ARGS__ }))

int main(void)
{
	const struct CMUnitTest tests[] = {
		TARGET("seccomp_filter", "under seccomp"),
		TARGET("already_stopped", "job control"),
		TARGET("vfork_parent", "uninterruptible wait", "thread-not-stopped"),
		HAZARD("dispatch", "syscall user dispatch"),
		HAZARD("fiber", "bounds are known"),
		HAZARD("stack-end", "room on its stack"),
		HAZARD("unforked-stack", "would lack the stack"),
		HAZARD("userfaultfd", "userfaultfd"),
		HAZARD("hugetlb", "hugetlb"),
		HAZARD("aio", "asynchronous I/O"),
		HAZARD("namespace", "namespace"),
		HAZARD("nproc", "refused the process a child"),
		LIMIT("memory", "memory.max", "memory.limit_in_bytes", "16M", "1G", "memory limit"),
		LIMIT("pids", "pids.max", "pids.max", "2", "max", "pids.max"),
		LIMIT("freezer", "cgroup.freeze", NULL, "1", "0", "frozen"),
		live_test(a_shadow_stack_is_named),
		live_test(a_daemon_must_allow_it),
		live_test(a_request_without_it_narrows_the_filter),
		live_test(some_captures_gain_nothing_by_it),
		live_test(a_stream_falls_back_to_a_hold),
	};

	return cmocka_run_group_tests_name("fork_fallback", tests, NULL, NULL);
}
