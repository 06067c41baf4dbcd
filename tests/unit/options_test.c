/* The table of the command line's options. */
#include "tests/unit/unit.h"

#undef fail /* the CLI has its own */
#include "cli/commands/table.h"

/* The parser stores a value before it knows the command, in each row with that name. */
static void rows_with_one_name_or_letter_are_one_option(void **state)
{
	RS_CLEANUP(options_free) struct options options = options_of(all_commands);

	(void)state;
	assert_true(options.count > general_options.count);
	for (const struct option_spec *a = options.at; a < rs_array_end(&options); a++) {
		const struct option_spec *first = NULL;

		for (const struct option_spec *b = options.at; b < a; b++) {
			if (strcmp(a->name, b->name) != 0 && (!a->letter || a->letter != b->letter))
				continue;
			assert_string_equal(a->name, b->name);
			assert_int_equal(a->letter, b->letter);
			/* Words are parted before the command is known. */
			assert_int_equal(a->kind == KIND_FLAG, b->kind == KIND_FLAG);
			first = first ? first : b;
			/* A list would get the value twice. */
			assert_true(a->storage != b->storage || a->storage == first->storage);
		}
	}
}

static void examples_leave_room_for_their_end(void **state)
{
	(void)state;
	for (const struct command *const *command = all_commands; *command; command++) {
		assert_non_null((*command)->examples[0].arguments);
		assert_null((*command)->examples[MAX_EXAMPLES].arguments);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_with_one_name_or_letter_are_one_option),
		cmocka_unit_test(examples_leave_room_for_their_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
