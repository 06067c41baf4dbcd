/* Every target gives the roots that it declares, and is unharmed by the scan. */
#include "tests/support/answer.h"
#include "tests/support/cases.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

static void scan_case(void **state)
{
	struct target *target = target_start(*state);
	const struct answer *answer = scan(target->pid);

	assert_complete(answer);
	assert_declared_roots(answer, target);
	assert_true(answer->roots.count > 0);
	assert_int_equal(answer->summary.roots, answer->roots.count);
	assert_int_equal(answer->summary.threads, answer->threads.count);
	assert_untraced(target->pid);
	target_finish(target);
}

#define CASE(name) live_test_with(#name, scan_case, #name)

int main(void)
{
	const struct CMUnitTest tests[] = { EACH_CASE(CASE) };

	return cmocka_run_group_tests_name("cases", tests, NULL, NULL);
}
