/* A fork does not cost a process that nearly fills its control group its life. */
#include <signal.h>
#include <string.h>

#include "base/util.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/forks.h"
#include "tests/support/groups.h"
#include "tests/support/served.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

struct confined {
	struct target *target;
	const char *limit;
};

/* With 128 MiB of its 176. */
static struct confined start_writer(void)
{
	struct confined writer = { .limit = group_start("memory", "memory.max",
							"memory.limit_in_bytes") };

	writer.target = target_start("fork_writer");
	write_file(writer.limit, "176M");
	write_file(format("/proc/%d/oom_score_adj", writer.target->pid), "0");
	group_add(writer.limit, writer.target->pid);
	assert_string_equal(prompt(writer.target, 'w'), "done");
	return writer;
}

static pid_t fork_it(struct rootscan_client *client, const struct target *target)
{
	assert_ok(client, rootscan_suspend(client, target->pid, BY_FORK(ROOTSCAN_CAPTURE_STREAM)));
	assert_int_equal(count_children(target->pid), 1);
	return children_of(target->pid)[0];
}

static void assert_only_child_is_lost(struct rootscan_client *client, struct target *target)
{
	assert_status(client, rootscan_resume(client, NULL), ROOTSCAN_EEXPIRED);
	assert_int_equal(count_children(target->pid), 0);
	assert_string_equal(prompt(target, 'w'), "done");
	target_finish(target);
}

static void the_child_yields_to_writers_at_full_speed(void **state)
{
	struct target *target = start_writer().target;
	struct rootscan_client *client = connect_private();
	pid_t child = fork_it(client, target);

	(void)state;
	assert_string_equal(prompt(target, 'w'), "done");
	await(thread_state(child) == 'Z');
	assert_only_child_is_lost(client, target);
}

static void the_kernel_takes_the_child_if_we_are_late(void **state)
{
	struct target *target = start_writer().target;
	struct served served = served_start("allow_fork = yes");
	struct rootscan_client *client = served_connect(&served);
	pid_t child = fork_it(client, target);
	pid_t tracer = newest_child(served.supervisor->pid);

	(void)state;
	assert_string_equal(read_file(format("/proc/%d/oom_score_adj", child)), "1000\n");
	assert_string_equal(read_file(format("/proc/%d/oom_score_adj", target->pid)), "0\n");
	assert_int_equal(kill(tracer, SIGSTOP), 0);
	await_all_threads(tracer, 'T');
	assert_string_equal(prompt(target, 'w'), "done");
	assert_int_equal(kill(tracer, SIGCONT), 0);
	await(thread_state(child) == 'Z');
	assert_only_child_is_lost(client, target);
}

static void a_stop_after_the_answer_is_told_of(void **state)
{
	struct target *target = start_writer().target;
	struct outcome outcome = rootscan(
		format("leaks %d --private --snapshot fork --max-memory 60M --json", target->pid));

	(void)state;
	assert_contains(outcome.out, "snapshot-later-stop");
	assert_contains(outcome.out, "\"stops\":3");
	assert_int_equal(count_children(target->pid), 0);
	target_finish(target);
}

static void assert_needs_room_for_all(struct confined writer, const char *why)
{
	struct rootscan_client *client = connect_private();

	assert_says_why(scan_heap_by_fork(client, writer.target->pid), why);
	write_file(writer.limit, "272M");
	fork_it(client, writer.target);
	assert_string_equal(prompt(writer.target, 'w'), "done");
	rootscan_resume(client, NULL);
	target_finish(writer.target);
}

static void a_likelier_victim_needs_room_for_all_pages(void **state)
{
	struct confined writer = start_writer();

	(void)state;
	write_file(format("/proc/%d/oom_score_adj", writer.target->pid), "900");
	assert_needs_room_for_all(writer, "oom_score_adj");
}

static void a_group_that_spares_nobody_needs_it_too(void **state)
{
	struct confined writer = start_writer();
	const char *name = strrchr(writer.limit, '/');

	(void)state;
	write_file(format("%.*s/%s", (int)(name - writer.limit), writer.limit,
			  strcmp(name, "/memory.max") == 0 ? "memory.oom.group"
							   : "memory.oom_control"),
		   "1");
	assert_needs_room_for_all(writer, "just the child");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(the_child_yields_to_writers_at_full_speed),
		live_test(the_kernel_takes_the_child_if_we_are_late),
		live_test(a_stop_after_the_answer_is_told_of),
		live_test(a_likelier_victim_needs_room_for_all_pages),
		live_test(a_group_that_spares_nobody_needs_it_too),
	};

	return cmocka_run_group_tests_name("fork_room", tests, NULL, NULL);
}
