/* How `rootscan watch` tells growth from noise, and what it keeps and spends for that. */
#include "cli/commands/watch/history.h"
#include "tests/support/test.h"

#define MINUTE (60 * RS_SECOND)

#define GROWTH(...) \
	growth_of((const double[]){ __VA_ARGS__ }, RS_COUNT(((const double[]){ __VA_ARGS__ })))

static int growth_of(const double *values, size_t count)
{
	struct series series = { .count = count };

	for (size_t i = 0; i < count; i++) {
		series.time[i] = (double)i;
		series.value[i] = values[i];
	}
	return (int)series_growth(&series);
}

static uint64_t noise(uint64_t *seed, uint64_t below)
{
	*seed = *seed * UINT64_C(6364136223846793005) + 1;
	return (*seed >> 33) % below;
}

/* A server with a queue of messages, and a cache of entries that each hold a value. */
static struct census census_with(uint64_t messages, uint64_t entries, uint64_t at_us)
{
	struct rootscan_path paths[] = {
		{ 1, 0, 1, .name = "server", .trail = "server" },
		{ 2, 1, 1, .name = "server", .bytes = 64, .own_blocks = 1, .trail = "server" },
		{ 3, 2, 1, .name = "message", .bytes = 1000 * messages, .own_blocks = messages,
		  .trail = "server->queue" },
		{ 4, 2, 1, .name = "entry", .bytes = 24 * entries, .own_blocks = entries,
		  .trail = "server->cache" },
		{ 5, 4, 1, .name = "char[]", .bytes = 76 * entries, .own_blocks = entries,
		  .trail = "server->cache->value" },
	};

	for (size_t i = RS_COUNT(paths); i-- > 1;) {
		paths[i].retained_bytes += paths[i].bytes;
		paths[paths[i].parent - 1].retained_bytes += paths[i].retained_bytes;
	}
	return census_of(&(struct audit){ .paths = { paths, .count = RS_COUNT(paths) } }, at_us);
}

static void only_what_goes_on_growing_grows(void **state)
{
	(void)state;
	assert_int_equal(GROWTH(0, 100), 100);
	assert_int_equal(GROWTH(5, 5, 5, 5, 105, 205, 305), 100);
	assert_int_equal(GROWTH(100, 200, 200, 400, 400, 400, 400, 800), 100);
	assert_int_equal(GROWTH(0, 100, 200, 9000, 400, 500, 600, 700, 800, 900, 1000, 1100), 100);
	assert_int_equal(GROWTH(0, 0, 0, 0, 900, 900), 0);
	assert_int_equal(GROWTH(0, 500, 800, 900, 901, 902, 903), 0);
	assert_int_equal(GROWTH(0, 100, 200, 300, 0, 100, 200, 300, 0, 100, 200, 300), 0);
	assert_int_equal(GROWTH(900, 800, 700), 0);
}

static void noise_is_rarely_growth(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (size_t count = FEWEST_SURE_MOMENTS; count <= MOST_MOMENTS; count++) {
		int fooled = 0;

		for (int trial = 0; trial < 1000; trial++) {
			double values[MOST_MOMENTS];

			for (size_t i = 0; i < count; i++)
				values[i] = (double)noise(&seed, 1000000);
			fooled += growth_of(values, count) > 0;
		}
		assert_in_range(fooled, 0, 5);
	}
}

static void days_of_a_small_leak_beside_a_large_noisy_queue(void **state)
{
	const struct rootscan_summary scan = { .blocks = 1000, .bytes = RS_MIB };
	const uint64_t minutes = UINT64_C(7) * 24 * 60;
	RS_CLEANUP(history_free) struct history history = { 0 };
	uint64_t seed = 1;

	(void)state;
	for (uint64_t minute = 0; minute <= minutes; minute++)
		if (history_wants_audit(&history, &scan, minute * MINUTE, minute == minutes))
			history_add(&history,
				    census_with(noise(&seed, 100000), 2 * minute, minute * MINUTE),
				    RS_SECOND);
	assert_in_range(history.audits, minutes / 60, minutes / 30);
	assert_int_equal(history.count, MOST_MOMENTS);
	for (size_t i = 1; i < history.count; i++)
		assert_true(history.moments[i].at_us - history.moments[i - 1].at_us <
			    minutes * MINUTE / 8);
	assert_int_equal(history.causes.count, 1);
	assert_int_equal(history.causes.span_us, minutes * MINUTE);
	assert_string_equal(history.causes.at->owner, "server->cache");
	assert_int_equal(history.causes.at->entries + 0.5, 2 * minutes);
	assert_int_equal(history.causes.at->bytes + 0.5, 200 * minutes);
}

static void without_members_a_type_sets_the_pile_apart(void **state)
{
	RS_CLEANUP(history_free) struct history history = { 0 };
	uint64_t seed = 1;

	(void)state;
	for (uint64_t minute = 0; minute <= 10; minute++) {
		uint64_t messages = noise(&seed, 100000);
		struct rootscan_path paths[] = {
			{ 1, 0, 1, .trail = "app+0x40" },
			{ 2, 1, 1, .name = "text", .bytes = 1000 * messages, .own_blocks = messages,
			  .trail = "app+0x40" },
			{ 3, 1, 1, .name = "node?", .bytes = 4000 * minute,
			  .own_blocks = 100 * minute, .trail = "app+0x40" },
		};

		history_add(
			&history,
			census_of(&(struct audit){ .paths = { paths, .count = RS_COUNT(paths) } },
				  minute * MINUTE),
			0);
	}
	assert_int_equal(history.causes.count, 1);
	assert_string_equal(history.causes.at->type, "node?");
	assert_int_equal(history.causes.at->bytes + 0.5, 40000);
}

static void a_large_heap_is_audited_once_it_grows(void **state)
{
	struct rootscan_summary scan = { .blocks = 8000000, .bytes = RS_GIB };
	struct history history = { 0 };

	(void)state;
	assert_false(history_wants_audit(&history, &scan, 0, false));
	assert_false(history_wants_audit(&history, &scan, MINUTE, false));
	scan.bytes += 2 * RS_MIB;
	assert_true(history_wants_audit(&history, &scan, 2 * MINUTE, false));
	history_note_failure(&history, 2 * MINUTE);
	history_note_failure(&history, 3 * MINUTE);
	assert_false(history_wants_audit(&history, &scan, 4 * MINUTE, false));
	assert_true(history_wants_audit(&history, &scan, 5 * MINUTE, false));
}

static void a_change_of_owner_is_marked(void **state)
{
	struct census moments[2];

	(void)state;
	for (uint32_t i = 0; i < 2; i++) {
		struct rootscan_path path = { 1, 0, 1, .bytes = RS_MIB, .trail = i ? "b" : "a" };

		moments[i] = census_of(&(struct audit){ .paths = { &path, .count = 1 } }, 0);
	}
	RS_CLEANUP(causes_free) struct causes causes = causes_find(moments, 2, false);

	assert_int_equal(causes.count, 1);
	assert_string_equal(causes.at->moved_from, "a");
	census_free(&moments[0]);
	census_free(&moments[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_goes_on_growing_grows),
		cmocka_unit_test(noise_is_rarely_growth),
		cmocka_unit_test(days_of_a_small_leak_beside_a_large_noisy_queue),
		cmocka_unit_test(without_members_a_type_sets_the_pile_apart),
		cmocka_unit_test(a_large_heap_is_audited_once_it_grows),
		cmocka_unit_test(a_change_of_owner_is_marked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
