#include <string.h>

#include "daemon/config.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

static int read_text(const char *text, struct rs_settings *settings, struct rs_error *err)
{
	const char *path = format("%s/my.conf", temporary_folder());

	write_file(path, text);
	*settings = RS_DEFAULT_SETTINGS;
	return rs_config_read(path, settings, err);
}

static const char *describe(struct rs_settings of)
{
	return format("%lu %lu %lu %lu %lu %lu %lu %lu %lu %lu %d:%u %d", of.connections,
		      of.connections_per_user, of.longest_message, of.default_pause_us,
		      of.longest_pause_us, of.longest_hold_us, of.longest_wait_us, of.most_memory,
		      of.idle_us, of.drain_us, of.has_yama_exempt_group, of.yama_exempt_group,
		      of.allow_fork);
}

static struct rs_settings settings_of(const char *text)
{
	struct rs_settings settings;
	struct rs_error err;

	if (read_text(text, &settings, &err) < 0)
		fail_msg("%s", err.message);
	return settings;
}

static void every_key_sets_its_own_limit(void **state)
{
	(void)state;
	assert_string_equal(
		describe(settings_of(
			"max_connections = 7\nmax_connections_per_user = 3\n"
			"max_message = 64KiB\ndefault_pause = 1500us\n"
			"max_pause = 2.5s\nmax_hold = 2min\nmax_wait = 40ms\n"
			"max_memory = 1.5GiB\nidle_timeout = none\n"
			"drain_timeout = 1h\nyama_exempt_group = 27\nallow_fork = yes\n")),
		"7 3 65536 1500 2500000 120000000 40000 1610612736 0 3600000000 1:27 1");
	assert_true(settings_of("allow_blame = yes").allow_blame);
	assert_int_equal(settings_of("max_blame = 1min").longest_blame_us, 60 * RS_SECOND);
	assert_int_equal(settings_of("max_budget = 2.5%").most_budget_ppm, 25000);
	assert_true(settings_of("yama_exempt_group = root").has_yama_exempt_group);
	assert_int_equal(settings_of("max_pause = 50ms").default_pause_us, 50000);
}

static void shipped_file_shows_the_defaults(void **state)
{
	char *text = read_file("systemd/rootscand.conf");
	int keys = 0;

	(void)state;
	for (char *at = text; (at = strstr(at, "\n#")); at++) {
		if (at[2] >= 'a' && at[2] <= 'z') {
			at[1] = ' ';
			keys++;
		}
	}
	assert_int_equal(keys, 16);
	assert_string_equal(describe(settings_of(text)), describe(RS_DEFAULT_SETTINGS));
}

static void spelling_does_not_matter(void **state)
{
	const char *clean = describe(settings_of("max_hold = 5s\nmax_memory = 2GiB\n"));
	const char *const spellings[] = {
		"max_hold=5s\r\n\r\nmax_memory=2GiB\r\n",
		"max_hold = 5s\rmax_memory = 2GiB\r",
		"\xef\xbb\xbfmax_hold = 5s\nmax_memory = 2GiB",
		"\xef\xbb\xbf# limits\n[rootscand]\nmax_hold = 5s\nmax_memory = 2GiB",
		"  MAX_HOLD : 5 S  \n\tMax_Memory\t=\t2 g\n",
		"max_hold = 5000ms # why\n; more\nmax_memory = 2048M;why\n",
		format("#%500s\nmax_hold = 5s\nmax_memory = 2GiB\n", "long"),
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(spellings); i++)
		assert_string_equal(describe(settings_of(spellings[i])), clean);
}

static void faults_name_line_cause_and_fix(void **state)
{
	const char *const cases[][2] = {
		{ "\r\n\r\nmax_pause = 5", "my.conf:3: max_pause cannot be \"5\"; give a time" },
		{ "max_pause = -1s", ":1: max_pause cannot be" },
		{ "max_pause = 1,5s", ":1: max_pause cannot be" },
		{ "max_pause = 25h", "from 1ms to 24h" },
		{ "max_pause = none", ":1: max_pause cannot be" },
		{ "max_pause =", ":1: max_pause cannot be" },
		{ "max_memory = 8GB", "such as 8GiB, or none" },
		{ "max_message = 2MiB", "from 4KiB to 1MiB" },
		{ "max_connections = 0", "a whole number" },
		{ "max_connections = 1.024", "a whole number" },
		{ "max_connections = 99999999999999999999999", "a whole number" },
		{ "max_budget = 0.05", "a share from" },
		{ "allow_fork = maybe", "give yes or no" },
		{ "yama_exempt_group = no-such-group", "no such group; create it" },
		{ "max_paws = 1s\nnonsense",
		  ":1: there is no key \"max_paws\"; use one of max_conn" },
		{ "max_pause 1s\nmax_paws = 1s", ":1: this is no setting; write KEY = VALUE" },
		{ "max_hold = 1s\nmax_hold = 2s", ":2: max_hold was set on line 1 already" },
		{ "[limits]\nmax_hold = 1s", ":2: max_hold stands in the unknown section" },
		{ "max_pause = 1s\ndefault_pause = 2s",
		  ":2: default_pause is longer than max_pause" },
		{ format("max_hold = 1%300ss", "0"), ":1: the line is too long" },
	};
	struct rs_settings settings;
	struct rs_error err;

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		assert_int_equal(read_text(cases[i][0], &settings, &err), RS_EINVAL);
		assert_contains(err.message, cases[i][1]);
	}
}

static void what_is_no_text_file_is_refused(void **state)
{
	const char *const cases[][2] = { { "/dev/zero", "not UTF-8" },
					 { temporary_folder(), "Is a directory" },
					 { format("%s/absent", temporary_folder()),
					   "No such file" } };
	struct rs_settings settings = RS_DEFAULT_SETTINGS;
	struct rs_error err;

	(void)state;
	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		assert_true(rs_config_read(cases[i][0], &settings, &err) < 0);
		assert_contains(err.message, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(every_key_sets_its_own_limit),
		live_test(shipped_file_shows_the_defaults),
		live_test(spelling_does_not_matter),
		live_test(faults_name_line_cause_and_fix),
		live_test(what_is_no_text_file_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
