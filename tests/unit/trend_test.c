/* The growth per hour that `rootscan watch` reports. */
#include "cli/commands/watch/trend.h"
#include "tests/support/test.h"

#define HOUR (3600 * RS_SECOND)

static void slope_is_that_of_least_squares(void **state)
{
	static const uint64_t leaked[] = { 0, 3000, 1000, 4000 };
	const uint64_t large = UINT64_C(1) << 40;
	struct trend trend = { 0 };

	(void)state;
	for (uint64_t hour = 0; hour < 4; hour++) {
		assert_int_equal(trend_is_known(&trend), hour >= 2);
		trend_add(&trend, (10000 + hour) * HOUR,
			  &(struct rootscan_summary){ .resident_bytes = large - 4096 * hour,
						      .bytes = large,
						      .leaked_bytes = leaked[hour] });
	}
	assert_int_equal(trend_bytes_per_hour(&trend, FIGURE_RESIDENT), -4096);
	assert_int_equal(trend_bytes_per_hour(&trend, FIGURE_HEAP), 0);
	assert_in_range(trend_bytes_per_hour(&trend, FIGURE_LEAKED), 999, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(slope_is_that_of_least_squares) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
