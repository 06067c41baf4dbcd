/* The command line: its errors, its help and its colours. */
#include <string.h>

#include "base/util.h"
#include "rootscan.h"
#include "tests/support/cli.h"
#include "tests/support/test.h"

static void wrong_usage_is_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "", "no command" },
		{ "rots " NO_PID, "no command 'rots'" },
		{ "roots", "rootscan roots TARGET" },
		{ "roots " NO_PID " 7", "'7' is one argument too many" },
		{ "roots nginx", "'nginx' is not a process id" },
		{ "roots ''", "target is empty" },
		{ "roots 0", "'0' is not a process id" },
		{ "roots 4294967296", "not a process id" },
		{ "roots '" NO_PID " 7'", "give one id" },
		{ "roots -- -5", "'-5' is not a process id" },
		{ "roots '" ESCAPE "[2J\n'", "'\\x1b[2J\\x0a'" },
		{ "roots --nope", "no option '--nope'" },
		{ "roots -x", "no option '-x'" },
		{ "roots --json=1", "--json takes no value" },
		{ "roots --thread", "--thread needs a value" },
		{ "threads --frames", "threads does not take --frames" },
		{ "roots --thread 1,,2", "--thread cannot be ''" },
		{ "roots --thread 1,-2", "--thread cannot be '-2'" },
		{ "roots --registers sse", "control|integer" },
		{ "roots --snapshot move", "give copy|fork" },
		{ "roots --max-pause 50", "with its unit" },
		{ "roots --max-pause 0ms", "above zero" },
		{ "roots --max-pause nanms", "--max-pause cannot be" },
		{ "roots --max-pause 99999999999999999999s", "--max-pause cannot be" },
		{ "roots --range 20-10", "START below END" },
		{ "roots --range 10--20", "--range cannot be" },
		{ "roots --stack 10", "--stack cannot be" },
		{ "roots --cold-end 0x10", "--cold-end cannot be" },
		{ "roots --tag-mask 10000000000000000", "64 bits" },
		{ "roots --debug-dir /dev/null", "a folder" },
		{ "roots --socket ''", "give a path" },
		{ "roots " NO_PID " --socket x", "leave one out" },
		{ "roots " NO_PID " --frames --unwind none", "leave one out" },
		{ "roots " NO_PID " --tag-mask 7", "add --scanner" },
		{ "roots " NO_PID " --scanner tagged", "add --tag-mask" },
		{ "roots " NO_PID " --scanner masked --tag-mask 7 --tag-pattern 1", "ignores" },
		{ "roots " NO_PID " --scanner tagged --tag-mask 7 --tag-pattern 8", "outside" },
		{ "leaks --top 0", "above zero, or all" },
		{ "leaks --jobs 65", "from 1 to 64" },
		{ "leaks --top -1", "--top cannot be" },
		{ "leaks " NO_PID " --top 3 --json", "leave one out" },
		{ "leaks --blocks=some", "give lost|all" },
		{ "leaks --suppressions ''", "give a path" },
		{ "leaks " NO_PID " --thread 1", "leaks does not take --thread" },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++)
		assert_failure(rootscan(cases[i][0]), USAGE, cases[i][1]);
}

static void help_fits_the_command(void **state)
{
	(void)state;
	const char *roots = output(rootscan("roots --help"));

	assert_contains(output(rootscan("-h")), "threads TARGET");
	assert_contains(roots, "--cold-end TID:ADDRESS");
	assert_contains(output(rootscan("leaks --help")), "--blocks[=lost|all]");
	assert_contains(roots, "Examples\n");
	assert_string_equal(output(rootscan("help roots")), roots);
	assert_null(strstr(output(rootscan("threads --help")), "--cold-end"));
	assert_string_equal(output(rootscan("--version")), "rootscan " ROOTSCAN_VERSION "\n");
}

/* What the shell line writes to a terminal. */
static const char *on_terminal(const char *line)
{
	const struct terminal *terminal = terminal_open();

	output(shell(format("unset NO_COLOR; export TERM=xterm; %s >%s", line, terminal->path)));
	return terminal_read(terminal, "Exit status");
}

static void color_is_for_terminals(void **state)
{
	(void)state;
	assert_contains(on_terminal("rootscan -h"), ESCAPE);
	assert_null(strstr(on_terminal("NO_COLOR=1 rootscan -h"), ESCAPE));
	assert_null(strstr(on_terminal("rootscan -h --color never"), ESCAPE));
	assert_null(strstr(output(shell("rootscan -h")), ESCAPE));
	assert_contains(output(shell("NO_COLOR=1 rootscan -h --color always")), ESCAPE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(wrong_usage_is_explained),
		live_test(help_fits_the_command),
		live_test(color_is_for_terminals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
