/* `rootscan watch`. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/growing.h"
#include "tests/support/mock_daemon.h"

static const char *metrics_path(void)
{
	return format("%s/app.prom", temporary_folder());
}

static struct process *start_watch(const struct target *target, const char *options)
{
	return process_start(
		ARGV("sh", "-c",
		     format("exec \"$0\" watch --json %d %s 2>/dev/null", target->pid, options),
		     build_path("rootscan")));
}

/* Skips the records of other types. */
static json_t *next_record(const struct process *watch, const char *type)
{
	for (;;) {
		const char *line = process_read_line(watch);

		assert_non_null(line);
		json_t *record = json_array_get(parse_json_lines(format("%s\n", line)), 0);

		if (strcmp(text_field(record, "type"), type) == 0)
			return record;
	}
}

static bool has_metric(const char *path, const struct target *target, const char *metric, int value)
{
	return access(path, F_OK) == 0 &&
	       strstr(read_file(path), format("\nrootscan_%s{name=\"growing\",pid=\"%d\"} %d\n",
					      metric, target->pid, value));
}

static void prints_a_row_for_each_scan(void **state)
{
	struct target *target = target_start("growing");
	const char *text = output_with(
		LEAKS, rootscan(format("watch %d --every 10ms --count 2", target->pid)));

	(void)state;
	assert_contains(text, "LEAKED/H\n");
	assert_contains(text, "504 B\n");
	assert_contains(text, "0 B         0 B\nDone after 2 scans.\n");
	target_finish(target);
}

static void follows_growth_until_the_process_ends(void **state)
{
	struct target *target = target_start("growing");
	const char *path = metrics_path();
	struct process *watch =
		start_watch(target, format("--private --every 50ms --prometheus %s", path));
	json_t *sample = next_record(watch, "sample");

	(void)state;
	assert_int_equal(number_field(sample, "leaked_bytes"), 504);
	assert_null(json_object_get(sample, "bytes_per_hour"));
	order(target, 'g');
	await(number_field(sample = next_record(watch, "sample"), "leaked_bytes") == 2040);
	assert_true(number_field(sample, "leaked_bytes_per_hour") > 0);
	await(has_metric(path, target, "leaked_bytes", 2040));
	target_finish(target);
	assert_string_equal(text_field(next_record(watch, "summary"), "ended_by"), "process-ended");
	assert_true(has_metric(path, target, "process_running", 0));
	assert_null(strstr(read_file(path), "leaked_bytes"));
}

static void signals_end_it_cleanly(void **state)
{
	struct target *target = target_start("growing");
	const char *path = metrics_path();

	(void)state;
	for (const int *number = (const int[]){ SIGINT, SIGTERM, 0 }; *number; number++) {
		struct process *watch =
			start_watch(target, format("--private --every 1h --prometheus %s", path));

		next_record(watch, "sample");
		/* Its daemon, with the image, goes; so does the guard of the metrics' file. */
		await(!*read_file(format("/proc/%d/task/%d/children", watch->pid, watch->pid)));
		kill(watch->pid, *number);
		assert_string_equal(text_field(next_record(watch, "summary"), "ended_by"),
				    "signal");
		assert_int_equal(process_finish(watch), 0);
		assert_true(has_metric(path, target, "scan_success", 0));
	}
	target_finish(target);
}

static void a_signal_does_not_wait_for_the_daemon(void **state)
{
	struct target *target = target_start("growing");
	const char *socket = mock_daemon_start((const struct reply[]){
		{ RS_MESSAGE_HELLO, &rs_own_hello },
		{ ROOTSCAN_RECORD_SUMMARY, &(struct rootscan_summary){ 0 } },
		{ ROOTSCAN_RECORD_NOTE, &(struct rootscan_note){ .incomplete = 1 } },
		{ 0 } });
	struct process *watch = start_watch(target, format("--socket %s", socket));

	(void)state;
	next_record(watch, "note");
	kill(watch->pid, SIGTERM);
	assert_int_equal(number_field(next_record(watch, "summary"), "scans"), 0);
	assert_int_equal(process_finish(watch), 0);
}

static void outlives_a_daemon_that_is_away(void **state)
{
	struct target *target = target_start("growing");
	struct daemon daemon = daemon_start(NULL);
	const char *path = metrics_path(), *away = format("%s.away", daemon.socket_path);
	struct process *watch =
		start_watch(target, format("--socket %s --every 50ms --prometheus %s",
					   daemon.socket_path, path));

	(void)state;
	await(has_metric(path, target, "scan_success", 1));
	assert_int_equal(rename(daemon.socket_path, away), 0);
	assert_contains(text_field(next_record(watch, "failure"), "message"), daemon.socket_path);
	await(has_metric(path, target, "scan_success", 0));
	assert_null(strstr(read_file(path), "leaked_bytes"));
	assert_int_equal(rename(away, daemon.socket_path), 0);
	await(has_metric(path, target, "leaked_bytes", 504));
}

static void marks_an_incomplete_scan(void **state)
{
	struct target *target = target_start_command(ARGV(target_path("corrupt_heap"), "mapped"));
	const char *path = metrics_path();

	(void)state;
	assert_contains(
		output_with(INCOMPLETE,
			    rootscan(format("watch %d --count 1 --name growing --prometheus %s",
					    target->pid, path))),
		"(incomplete)");
	assert_true(has_metric(path, target, "scan_success", 1));
	assert_true(has_metric(path, target, "scan_complete", 0));
}

static void keeps_the_last_of_its_own_recordings(void **state)
{
	struct target *target = target_start("growing");
	const char *folder = temporary_folder();
	const char *other = format("rootscan-%d-20000101T000000.000000Z.core.zst", target->pid);
	const char *line = format("watch %d --json --every 1ms --count 4 --keep 2 --record-to %s",
				  target->pid, folder);

	(void)state;
	output_with(LEAKS, rootscan(format("%s --record-above ' 1.5 gib'", line)));
	assert_string_equal(output_of(ARGV("ls", "-A", folder)), "");
	write_file(format("%s/%s", folder, other), "");
	json_t *samples = parse_json_lines(
		output_with(LEAKS, rootscan(format("%s --record-above 4K", line))));
	const char *third = text_field(json_array_get(samples, 2), "recording");
	const char *fourth = text_field(json_array_get(samples, 3), "recording");

	assert_string_equal(output_of(ARGV("ls", "-A", folder)),
			    format("%s\n%s\n%s\n", other, basename(third), basename(fourth)));
	assert_contains(output(rootscan(format("diff %s %s", third, fourth))), "No new leaks.\n");
	target_finish(target);
}

/* Under an odd name, a strict umask, and over a private file. */
static const char *write_odd_metrics(void)
{
	const char *path = metrics_path();

	output_with(LEAKS, shell(format("umask 077; : >%s; rootscan --private watch %d --count 1 "
					"--prometheus %s --name 'a\"b\\c\nd\xff'",
					path, target_start("growing")->pid, path)));
	return path;
}

static void metrics_are_public_and_escaped(void **state)
{
	const char *path = write_odd_metrics();
	struct stat file;

	(void)state;
	assert_int_equal(stat(path, &file), 0);
	assert_int_equal(file.st_mode & ALLPERMS, 0644);
	assert_contains(read_file(path), "rootscan_heap_bytes{name=\"a\\\"b\\\\c\\nd?\",pid=");
	assert_contains(read_file(path), ",state=\"leaked\"} 504\n");
}

static void promtool_accepts_the_metrics(void **state)
{
	const char *promtool = require_program("promtool");

	(void)state;
	output(shell(format("'%s' check metrics <%s", promtool, write_odd_metrics())));
}

static void wrong_options_are_refused(void **state)
{
	struct target *target = target_start("growing");
	const char *folder = temporary_folder();

	(void)state;
	assert_failure(rootscan("watch " NO_PID), FAILED, "no process");
	assert_failure(rootscan("watch some.core"), USAGE, "not a process id");
	assert_failure(rootscan("watch " NO_PID " --every 60"), USAGE, "unit");
	assert_failure(rootscan("watch " NO_PID " --record-above 1X"), USAGE, "512M");
	assert_failure(rootscan("watch " NO_PID " --record-above 1G"), USAGE, "--record-to");
	assert_failure(rootscan("watch " NO_PID " --keep 1"), USAGE, "--record-to");
	assert_failure(rootscan(format("watch " NO_PID " --prometheus %s", folder)), USAGE,
		       "not a regular file");
	assert_failure(rootscan(format("watch %d --prometheus %s/no/file >/dev/null", target->pid,
				       folder)),
		       FAILED, "cannot write");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(prints_a_row_for_each_scan),
		live_test(follows_growth_until_the_process_ends),
		live_test(signals_end_it_cleanly),
		live_test(a_signal_does_not_wait_for_the_daemon),
		live_test(outlives_a_daemon_that_is_away),
		live_test(marks_an_incomplete_scan),
		live_test(keeps_the_last_of_its_own_recordings),
		live_test(metrics_are_public_and_escaped),
		live_test(promtool_accepts_the_metrics),
		live_test(wrong_options_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
