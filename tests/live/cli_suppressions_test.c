/* Reading and writing suppression files with `rootscan leaks`. */
#include <string.h>
#include <sys/stat.h>

#include "base/util.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

/* Runs a shell line in a folder, where `leaks` stands for the command with its target. */
static struct outcome in_folder(const char *folder, const char *pid, const char *line)
{
	return shell(format("cd '%s'; leaks() { rootscan --private leaks %s \"$@\"; }; %s", folder,
			    pid, line));
}

static void written_rules_make_the_next_run_clean(void **state)
{
	const char *folder = temporary_folder();
	const char *pid = target_start("leak_kinds")->pid_text;

	(void)state;
	assert_contains(
		output_with(LEAKS, in_folder(folder, pid,
					     "leaks --top 1 --possible --write-suppressions s")),
		"Added 4 rules to s.\n");
	/* Another process, with other addresses. */
	pid = target_start("leak_kinds")->pid_text;
	json_t *records =
		parse_json_lines(output(in_folder(folder, pid, "leaks --suppressions s --json")));

	assert_int_equal(json_array_size(records), 1);
	assert_int_equal(number_field(summary_of(records), "suppressed_blocks"), 17);
	assert_string_equal(output(in_folder(folder, pid, "ls")), "s\n");
}

static void writing_keeps_what_the_user_has(void **state)
{
	static const char own[] = "# mine\r\nleak size=24 shape=\".p.\"\r\nleak size=999";
	const char *folder = temporary_folder();
	const char *path = format("%s/real", folder);
	const char *pid = target_start("leak_kinds")->pid_text;
	struct stat file;

	(void)state;
	write_file(path, own);
	assert_contains(
		output_with(
			LEAKS,
			in_folder(folder, pid,
				  "chmod 640 real; ln -s real s; leaks --write-suppressions s")),
		"Added 2 rules");
	const char *written = read_file(path);

	assert_memory_equal(written, own, strlen(own));
	assert_true(stat(path, &file) == 0 && (file.st_mode & ACCESSPERMS) == 0600);
	assert_contains(
		output(in_folder(folder, pid, "leaks --suppressions s --write-suppressions s")),
		"nothing matches leak size=999\n");
	assert_string_equal(read_file(path), written);
}

static void failed_write_changes_nothing(void **state)
{
	const char *folder = temporary_folder();
	const char *path = format("%s/s", folder);
	const char *nearly_full = format("#%*s\n", 256 * 1024 - 10, "");
	const char *pid = target_start("leak_kinds")->pid_text;

	(void)state;
	write_file(path, nearly_full);
	assert_failure(in_folder(folder, pid, "leaks --write-suppressions s >/dev/null"), FAILED,
		       "would pass 256 KiB");
	assert_string_equal(read_file(path), nearly_full);
	assert_failure(in_folder(folder, NO_PID, "leaks --write-suppressions new"), FAILED,
		       "no such process");
	assert_string_equal(output(in_folder(folder, pid, "ls")), "s\n");
}

static void files_add_up_and_may_be_pipes(void **state)
{
	const char *line =
		"printf 'leak size=24 # no newline' >a; printf '\\357\\273\\277leak size=40' >b; "
		"echo 'leak text=a*' | leaks --suppressions a --suppressions b --suppressions "
		"/dev/stdin";

	(void)state;
	assert_contains(
		output(in_folder(temporary_folder(), target_start("leak_kinds")->pid_text, line)),
		"No leaks but suppressed ones.");
}

/* The process does not exist, so each of these must come before the capture. */
static void bad_files_are_refused_before_the_capture(void **state)
{
	static const char *const cases[][2] = {
		{ "leaks --suppressions s", "cannot read s: No such file" },
		{ "leaks --suppressions .", "cannot read .: Is a directory" },
		{ "printf '\\n\\r\\nleak\\0' >s; leaks --suppressions s", "s, line 3: a NUL byte" },
		{ "printf '\\377\\376l\\0' >s; leaks --suppressions s", "s is in UTF-16" },
		{ "head -c 262145 /dev/zero | tr '\\0' '#' >s; leaks --suppressions s",
		  "s has more than 256 KiB" },
		{ "leaks --suppressions /dev/zero", "a NUL byte" },
		{ "printf '%200000s' '' >s; leaks --suppressions s --suppressions s",
		  "files have more than 256 KiB" },
		{ "echo >a; printf '#\\nleak size=x' >b; leaks --suppressions a --suppressions b",
		  "b, line 2: \"x\" is no size" },
		{ "echo leak >s; leaks --write-suppressions s", "s, line 1:" },
		{ "echo >s; leaks --suppressions s -o ./s", "would overwrite" },
		{ "leaks --write-suppressions s -o s", "would overwrite" },
		{ "leaks --write-suppressions .", "Is a directory" },
		{ "leaks --write-suppressions none/s", "cannot write none/s" },
		{ "ln -s none/s s; leaks --write-suppressions s", "cannot write s" },
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++)
		assert_failure(in_folder(temporary_folder(), NO_PID, cases[i][0]), USAGE,
			       cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(written_rules_make_the_next_run_clean),
		live_test(writing_keeps_what_the_user_has),
		live_test(failed_write_changes_nothing),
		live_test(files_add_up_and_may_be_pipes),
		live_test(bad_files_are_refused_before_the_capture),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
