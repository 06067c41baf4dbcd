/* What a listening daemon lets its clients sample, and which rights it keeps for that. */
#include <linux/capability.h>
#include <signal.h>

#include "base/util.h"
#include "libthread/sampler/sampler.h"
#include "tests/support/answer.h"
#include "tests/support/served.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

#define SAMPLE(client, pid, ...)      \
	rootscan_capture(client, pid, \
			 OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY, __VA_ARGS__))

static struct served start_sampling_daemon(const char *configuration)
{
	struct rs_error err;

	require_root();
	if (rs_sampler_check(&err) < 0) {
		print_message("%s\n", err.message);
		skip();
	}
	return served_start(format("allow_blame = yes\n%s", configuration));
}

static bool is_admin(pid_t pid)
{
	return status_number(pid, "CapPrm", 16) >> CAP_SYS_ADMIN & 1;
}

static void it_is_refused_unless_configured(void **state)
{
	struct served served = served_start("");
	struct rootscan_client *client = served_connect(&served);
	struct target *target = target_start("allocation_calls");

	(void)state;
	assert_status(client, SAMPLE(client, target->pid, .sample_us = 1), ROOTSCAN_EDENIED);
	assert_contains(rootscan_error(client), "set allow_blame");
	assert_status(client, SAMPLE(client, target->pid, .least_size = 1), ROOTSCAN_EINVAL);
	assert_status(client,
		      SAMPLE(client, target->pid, .sample_us = 1, .least_size = 2, .most_size = 1),
		      ROOTSCAN_EINVAL);
	assert_status(client,
		      rootscan_capture(client, target->pid, OPTIONS(capture, .sample_us = 1)),
		      ROOTSCAN_EINVAL);
	await(occurrences(served_log(&served), "request=BLAME") == 3);
	assert_contains(served_log(&served),
			"outcome=denied reason=this daemon does not allow blame");
	assert_false(is_admin(served.supervisor->pid));
}

static void limits_hold_and_rights_are_given_up(void **state)
{
	struct served served = start_sampling_daemon("max_blame = 1s\nmax_budget = 5%");
	struct rootscan_client *client = served_connect(&served);
	struct target *target = target_start("allocation_calls");
	pid_t tracer = newest_child(served.supervisor->pid);

	(void)state;
	assert_status(client, SAMPLE(client, target->pid, .sample_us = 2 * RS_SECOND),
		      ROOTSCAN_ELIMIT);
	assert_contains(rootscan_error(client), "max_blame");
	assert_status(client, SAMPLE(client, target->pid, .sample_us = 1, .budget_ppm = 60000),
		      ROOTSCAN_ELIMIT);
	assert_contains(rootscan_error(client), "max_budget");
	assert_ok(client, SAMPLE(client, target->pid, .sample_us = RS_MILLISECOND));
	assert_true(is_admin(tracer));
	assert_false(is_admin(newest_child(tracer)));
	scan_with(client, target->pid);
	assert_false(is_admin(tracer));
	assert_status(client, SAMPLE(client, target->pid, .sample_us = 1), ROOTSCAN_EDENIED);
	assert_contains(rootscan_error(client), "connect again");
	target_finish(target);
}

static void a_window_is_one_clients_and_ends_with_the_daemon(void **state)
{
	struct served served = start_sampling_daemon("");
	struct rootscan_client *first = connect_with((struct rootscan_connect_opts){
		.flags = ROOTSCAN_CONNECT_NONBLOCKING, .socket_path = served.socket_path });
	struct rootscan_client *second = served_connect(&served);
	struct target *target = target_start("allocation_calls");
	const struct rootscan_record *record;
	int status;

	(void)state;
	assert_ok(first, rootscan_capture(first, target->pid,
					  OPTIONS(capture,
						  .flags = ROOTSCAN_CAPTURE_ALL_MEMORY |
							   ROOTSCAN_CAPTURE_PROGRESS,
						  .sample_us = 600 * RS_SECOND)));
	await(rootscan_next(first, &record) > 0 && record->type == ROOTSCAN_RECORD_PROGRESS &&
	      strcmp(record->progress->phase, "sampling") == 0);
	assert_status(second, SAMPLE(second, target->pid, .sample_us = 1), ROOTSCAN_EBUSY);
	assert_contains(rootscan_error(second), "another client is sampling");
	kill(served.supervisor->pid, SIGTERM);
	await((status = rootscan_next(first, &record)) < 0 && status != ROOTSCAN_EAGAIN);
	assert_contains(rootscan_error(first), "shutting down");
	target_finish(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(it_is_refused_unless_configured),
		live_test(limits_hold_and_rights_are_given_up),
		live_test(a_window_is_one_clients_and_ends_with_the_daemon),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
