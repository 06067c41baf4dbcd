/* One watch from end to end: the only test with probes that the sanitized build runs too. */
#include "tests/support/answer.h"
#include "tests/support/served.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

static size_t count_leaking_sites(pid_t pid, uint64_t window_us)
{
	struct served served = served_start("allow_blame = yes\nmax_budget = 100%");
	struct rootscan_client *client = served_connect(&served);
	const struct rootscan_record *record;
	size_t count = 0;
	int status;

	assert_ok(client, rootscan_capture(client, pid,
					   OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY,
						   .sample_us = window_us, .budget_ppm = 1000000)));
	assert_ok(client, rootscan_ask_sites(client, NULL));
	while ((status = rootscan_next(client, &record)) > 0)
		if (record->type == ROOTSCAN_RECORD_SITE &&
		    record->site->state == ROOTSCAN_STATE_LEAKED) {
			assert_contains(record->site->message, "leaked, allocated at lose_");
			count++;
		}
	assert_ok(client, status);
	return count;
}

/* A busy machine may leave no sample, so it watches longer until there is one. */
static void leaks_are_blamed_on_their_lines(void **state)
{
	require_probes();
	struct target *target = target_start("libc_calls_musl");

	(void)state;
	for (uint64_t us = 300 * RS_MILLISECOND; count_leaking_sites(target->pid, us) == 0; us *= 2)
		assert_true(us < PATIENCE_US);
	target_finish(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = { live_test(leaks_are_blamed_on_their_lines) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
