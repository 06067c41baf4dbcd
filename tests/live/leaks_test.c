/* Every target gives exactly the leaks that it declares, and is unharmed by the scan. */
#include <inttypes.h>
#include <string.h>

#include "tests/support/answer.h"
#include "tests/support/cases.h"
#include "tests/support/daemon.h"
#include "tests/support/leaks.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

enum {
	REPEATS = 20
};

static void check(const char *name, int scans)
{
	struct target *target = target_start(name);
	struct rootscan_client *client = connect_private();

	while (scans-- > 0)
		assert_declared_leaks(scan_heap(client, target->pid), target);
	assert_untraced(target->pid);
	target_finish(target);
}

static void scan_case(void **state)
{
	check(*state, 1);
}

static void a_moving_pointer_is_never_missed(void **state)
{
	(void)state;
	check("moving_pointer", REPEATS);
}

static void passing_threads_cause_no_false_leak(void **state)
{
	(void)state;
	check("thread_churn", REPEATS);
}

/* One of its threads cannot be stopped. */
static void a_vfork_causes_no_false_leak(void **state)
{
	(void)state;
	allow_gap("thread-not-stopped");
	check("vfork_parent", 1);
}

#define CASE(name) live_test_with(#name, scan_case, #name)

int main(void)
{
	const struct CMUnitTest tests[] = {
		EACH_CASE(CASE),
		CASE(known_registers),
		CASE(tagged_words),
		live_test(a_moving_pointer_is_never_missed),
		live_test(passing_threads_cause_no_false_leak),
		live_test(a_vfork_causes_no_false_leak),
	};

	return cmocka_run_group_tests_name("leaks", tests, NULL, NULL);
}
