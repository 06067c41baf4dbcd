/* Sets of ranges against a model: the 64 bits of a word. */
#include "tests/unit/unit.h"

#include "base/range.h"

enum {
	ROUNDS = 2000,
	BITS = 64
};

/* May be empty or reversed. */
static struct rs_range random_range(uint64_t base)
{
	uint64_t start = random_below(BITS);
	uint64_t end = random_of(start + random_below(8), random_below(BITS));

	return (struct rs_range){ base + start, base + rs_min(end, BITS) };
}

static uint64_t bits_of(struct rs_range range, uint64_t base)
{
	uint64_t bits = 0;

	for (uint64_t address = range.start; address < range.end; address++)
		bits |= UINT64_C(1) << (address - base);
	return bits;
}

static void assert_normal(const struct rs_ranges *set, uint64_t base, uint64_t model)
{
	for (size_t i = 0; i < set->count; i++) {
		assert_true(set->at[i].start < set->at[i].end);
		assert_true(i == 0 || set->at[i - 1].end < set->at[i].start);
	}
	for (uint64_t bit = 0; bit < BITS; bit++)
		assert_int_equal(rs_ranges_hold(set, base + bit), model >> bit & 1);
	assert_int_equal(rs_ranges_size(set), __builtin_popcountll(model));
}

static void sets_match_the_model(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		RS_CLEANUP(rs_ranges_free) struct rs_ranges set = { 0 };
		RS_CLEANUP(rs_ranges_free) struct rs_ranges rest = { 0 };
		uint64_t base = random_of(0, INT64_MAX - BITS / 2, UINT64_MAX - BITS);
		uint64_t model = 0;

		for (uint64_t left = random_below(10); left > 0; left--) {
			struct rs_range range = random_range(base);

			assert_true(rs_ranges_add(&set, range));
			model |= bits_of(range, base);
		}
		rs_ranges_normalise(&set);
		assert_normal(&set, base, model);

		struct rs_range probe = random_range(base);

		assert_true(rs_ranges_add_outside(&rest, probe, &set));
		assert_normal(&rest, base, bits_of(probe, base) & ~model);
		assert_true(probe.start >= probe.end || rs_ranges_insert(&set, probe));
		assert_normal(&set, base, bits_of(probe, base) | model);
	}
}

static void overlaps_match_the_model(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct rs_range a = random_range(0);
		struct rs_range b = random_range(0);
		uint64_t model = bits_of(a, 0) & bits_of(b, 0);

		assert_int_equal(bits_of(rs_range_overlap(a, b), 0), model);
		assert_int_equal(rs_range_size(rs_range_overlap(a, b)),
				 __builtin_popcountll(model));
	}
}

/* Has ASan fail an impossible allocation as libc does, instead of aborting. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1";
}

static void an_impossible_reservation_leaves_the_set_intact(void **state)
{
	RS_CLEANUP(rs_ranges_free) struct rs_ranges set = { 0 };

	(void)state;
	assert_true(rs_ranges_add(&set, (struct rs_range){ 1, 3 }));
	assert_false(rs_array_reserve(&set, SIZE_MAX / sizeof *set.at + 2));
	assert_normal(&set, 0, 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sets_match_the_model),
		cmocka_unit_test(overlaps_match_the_model),
		cmocka_unit_test(an_impossible_reservation_leaves_the_set_intact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
