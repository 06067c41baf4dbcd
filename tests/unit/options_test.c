/* The table of the command line's options. */
#include "tests/unit/unit.h"

#include "cli/arguments/options.h"

/* The parser stores a value before it knows the command, by the first row with that name. */
static void rows_with_one_name_or_letter_are_one_option(void **state)
{
	(void)state;
	for (const struct option_spec *a = options; a < options + option_count; a++) {
		for (const struct option_spec *b = options; b < a; b++) {
			if (strcmp(a->name, b->name) != 0 && (!a->letter || a->letter != b->letter))
				continue;
			assert_string_equal(a->name, b->name);
			assert_int_equal(a->letter, b->letter);
			assert_int_equal(a->kind, b->kind);
			assert_int_equal(a->field, b->field);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_with_one_name_or_letter_are_one_option),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
