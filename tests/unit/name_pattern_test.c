#include "tests/unit/unit.h"

#include "libclr/name_pattern.h"

#define SORT "System.Collections.Generic.List<Shop.Pair<System.Int32, Shop.Line[]>>.Sort"

static void a_pattern_matches_the_end_of_a_name(void **state)
{
	static const struct {
		const char *pattern, *name;
		bool matches;
	} cases[] = {
		{ "Sort", SORT, true },
		{ " list.sort ", SORT, true },
		{ "List`1::Sort", SORT, true },
		{ SORT, SORT, true },
		{ "List<*Int32*>.Sort", SORT, true },
		{ "System.*.S*t*", SORT, true },
		{ "*", SORT, true },
		{ "ort", SORT, false },
		{ "List", SORT, false },
		{ "*Int32*", SORT, false },
		{ "List<System.String>.Sort", SORT, false },
		{ "Cart.Line.Total", "Shop.Cart`2+Line.Total", true },
		{ "Cart..ctor", "Shop.Cart..ctor", true },
		{ ".ctor", "Shop.Cart..ctor", true },
		{ "<Main>$", "Program.<Main>$", true },
		{ "<Main>b__0", "Program+<>c.<Other>b__0", false },
		{ "Sort", "", false },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++)
		if (rs_clr_name_matches(cases[i].pattern, cases[i].name) != cases[i].matches)
			fail_msg("%s against %s", cases[i].pattern, cases[i].name);
	assert_true(rs_clr_name_may_match(SORT, "System.Collections.Generic.List`1.Sort"));
	assert_false(rs_clr_name_may_match(SORT, "System.Collections.Generic.List`1.Add"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pattern_matches_the_end_of_a_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
