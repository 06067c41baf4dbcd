/* The hash map. */
#include "base/map.h"
#include "tests/unit/unit.h"

enum {
	KEYS = 20000
};

static void values_are_found_where_they_were_put(void **state)
{
	static const uint64_t *places[KEYS];
	struct rs_map map = { 0 };

	(void)state;
	for (uint64_t i = 0; i < KEYS; i++) {
		uint64_t key = i << 48;

		assert_null(rs_map_find(&map, &key, sizeof key));
		places[i] = rs_map_add(&map, &key, sizeof key, &i, sizeof i);
	}
	assert_int_equal(rs_map_count(&map), KEYS);
	for (uint64_t i = 0; i < KEYS; i++) {
		uint64_t key = i << 48;

		assert_ptr_equal(rs_map_find(&map, &key, sizeof key), places[i]);
		assert_int_equal(*places[i], i);
	}
	rs_map_free(&map);
	assert_int_equal(rs_map_count(&map), 0);
}

static void a_keys_length_is_part_of_it(void **state)
{
	static const char zeroes[20];
	struct rs_map map = { 0 };

	(void)state;
	for (size_t size = 0; size <= sizeof zeroes; size++)
		assert_non_null(rs_map_add(&map, zeroes, size, &size, sizeof size));
	for (size_t size = 0; size <= sizeof zeroes; size++)
		assert_memory_equal(rs_map_find(&map, zeroes, size), &size, sizeof size);
	rs_map_free(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(values_are_found_where_they_were_put),
					    cmocka_unit_test(a_keys_length_is_part_of_it) };

	return cmocka_run_group_tests_name("map", tests, NULL, NULL);
}
