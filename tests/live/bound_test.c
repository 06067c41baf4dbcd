/* The bound on memory, against what rootscan's processes really hold (docs/guides/memory.md). */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/util.h"
#include "tests/support/cli.h"
#include "tests/support/files.h"
#include "tests/support/forks.h"
#include "tests/support/groups.h"
#include "tests/support/served.h"
#include "tests/support/test.h"

static struct target *start_bulk(const char *shape, size_t count, size_t size)
{
	return target_start_command(
		ARGV(target_path("bulk"), shape, format("%zu", count), format("%zu", size)));
}

/* 0 once the process has gone. */
static uint64_t bytes_in(pid_t pid, const char *file, const char *key)
{
	char text[4096] = "";

	snprintf(text, sizeof text, "/proc/%d/%s", pid, file);
	RS_AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t length = read(fd, text, sizeof text - 1);
	const char *found = length > 0 ? memmem(text, (size_t)length, key, strlen(key)) : NULL;

	return found ? strtoull(found + strlen(key), NULL, 10) * RS_KIB : 0;
}

/* Children come first: a page that a parent frees meanwhile then counts too little, not too much.
 */
static uint64_t held_by_family(pid_t pid, pid_t left_out) // NOLINT(misc-no-recursion)
{
	char text[512] = "";
	uint64_t bytes = 0;

	snprintf(text, sizeof text, "/proc/%d/task/%d/children", pid, pid);
	RS_AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t length = read(fd, text, sizeof text - 1);

	text[length > 0 ? length : 0] = '\0';
	for (char *rest = text; strchr(rest, ' '); rest++) {
		pid_t child = (pid_t)strtol(rest, &rest, 10);

		bytes += child == left_out ? 0 : held_by_family(child, left_out);
	}
	return bytes + (pid == getpid() ? 0 : bytes_in(pid, "smaps_rollup", "Pss_Anon:"));
}

struct run {
	struct process *process;
	const char *folder;
	struct outcome outcome;
};

static struct run begin(const char *arguments)
{
	const char *folder = temporary_folder();

	return (struct run){ process_start(ARGV("sh", "-c",
						format("exec 3>&1; exec %s %s >%s/out 2>%s/err",
						       build_path("rootscan"), arguments, folder,
						       folder))),
			     folder,
			     { 0 } };
}

/* Gives the most that our descendants but the target held until all runs had ended. */
static uint64_t peak_of(struct run *runs, size_t count, const struct target *target)
{
	uint64_t peak = 0;

	for (struct run *run = runs; run < runs + count; run++) {
		while (poll(&(struct pollfd){ .fd = run->process->output }, 1, 1) == 0)
			peak = rs_max(peak, held_by_family(getpid(), target->pid));
		run->outcome = (struct outcome){ process_finish(run->process),
						 read_file(format("%s/out", run->folder)),
						 read_file(format("%s/err", run->folder)) };
	}
	return peak;
}

static void prepare_to_measure(void)
{
	require_root(); /* to see into an analyser */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static struct outcome within(uint64_t mib, const struct target *target, const char *arguments)
{
	struct run run = begin(format("%s --private --max-memory %dM", arguments, (int)mib));

	assert_in_range(peak_of(&run, 1, target), 0, mib * RS_MIB);
	return run.outcome;
}

static uint64_t advised_mib(struct outcome outcome)
{
	const char *end = strstr(outcome.err, " MiB should do");

	assert_non_null(end);
	while (end[-1] != ' ')
		end--;
	return strtoull(end, NULL, 10);
}

static uint64_t times_woken(const struct target *target)
{
	await(strstr(read_file(format("/proc/%d/stat", target->pid)), ") S "));
	return status_number(target->pid, "voluntary_ctxt_switches", 10);
}

static void what_cannot_fit_is_refused_before_any_stop(void **state)
{
	struct target *target = start_bulk("text", 64, RS_MIB);
	const char *leaks = format("leaks %d", target->pid);

	(void)state;
	prepare_to_measure();
	uint64_t woken = times_woken(target);
	struct outcome refused = within(32, target, leaks);

	assert_failure(refused, FAILED, "--max-memory allows 32.0 MiB, so nothing was stopped");
	assert_contains(refused.err, "--snapshot fork");
	assert_contains(refused.err, "record --stream");
	assert_failure(rootscan(format("%s --snapshot fork --max-memory 4096", leaks)), FAILED,
		       "nothing was stopped");
	assert_contains(rootscan(format("doctor %d --max-memory 32Mi", target->pid)).out,
			"--snapshot fork would be tried");
	assert_int_equal(times_woken(target), woken);
	output_with(LEAKS, within(advised_mib(refused), target, leaks));
	output_with(LEAKS, within(32, target, format("%s --snapshot fork", leaks)));
	target_finish(target);
}

static void a_fork_that_cannot_be_made_is_named_as_the_cause(void **state)
{
	struct served served = served_start("max_memory = 32MiB\n");
	struct target *target = start_bulk("text", 64, RS_MIB);
	const char *leaks =
		format("rootscan leaks %d --socket %s", target->pid, served.socket_path);
	struct outcome copied = shell(leaks);
	struct outcome forked = shell(format("%s --max-memory 1G --snapshot fork", leaks));

	(void)state;
	assert_failure(copied, FAILED, "the daemon's max_memory");
	assert_null(strstr(copied.err, "fork"));
	assert_failure(forked, FAILED, "a fork cannot be made (this daemon does not allow forks");
	assert_contains(forked.err, "the daemon's max_memory");
	target_finish(target);
}

/* A file is not refused for its blocks, which only the analysis finds. */
static void an_analysis_that_outgrows_the_bound_says_what_would_do(void **state)
{
	const char *const *shape = *state;
	struct target *target =
		start_bulk(shape[0], strtoul(shape[1], NULL, 10), strtoul(shape[2], NULL, 10));
	const char *file = format("%s/recording", temporary_folder());
	const char *heap = format("heap %s --jobs 4", file);

	prepare_to_measure();
	output(rootscan(format("record %d -o %s", target->pid, file)));
	struct outcome ended = within(16, target, heap);

	assert_failure(ended, FAILED, "--max-memory allows 16.0 MiB, so it was ended");
	assert_string_equal(output(within(advised_mib(ended), target, heap)),
			    output(rootscan(heap)));
	target_finish(target);
}

static void watch_keeps_its_figures_where_no_audit_fits(void **state)
{
	struct target *target = start_bulk("chain", 1500000, 16);
	const char *options = format("%d --snapshot fork --json", target->pid);

	(void)state;
	prepare_to_measure();
	assert_failure(within(32, target, format("heap %s", options)), FAILED,
		       "nothing was stopped");
	struct outcome watched =
		within(32, target, format("watch %s --count 1 --audit always", options));

	assert_contains(watched.out, "\"leaked_blocks\":");
	assert_contains(watched.err, "the audit of what grows");
	target_finish(target);
}

static void connections_share_the_daemons_bound(void **state)
{
	struct served served = served_start("max_memory = 100MiB\n");
	struct target *target = start_bulk("text", 60, RS_MIB);
	struct rootscan_client *first = served_connect(&served);
	const char *leaks = format("leaks %d --socket %s", target->pid, served.socket_path);

	(void)state;
	prepare_to_measure();
	assert_status(first,
		      rootscan_capture(first, target->pid,
				       OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY)),
		      0);
	assert_failure(shell(format("rootscan %s", leaks)), FAILED, "less its other connections");
	/* A smaller image takes the place of the first. */
	assert_status(first, rootscan_capture(first, target->pid, NULL), 0);
	output_with(LEAKS, shell(format("rootscan %s", leaks)));

	struct run runs[] = { begin(leaks), begin(leaks), begin(leaks) };

	assert_in_range(peak_of(runs, RS_COUNT(runs), target), 0, 100 * RS_MIB);
	for (size_t i = 0; i < RS_COUNT(runs); i++)
		if (runs[i].outcome.status != LEAKS)
			assert_failure(runs[i].outcome, FAILED, "max_memory");
	target_finish(target);
}

static void by_default_the_bound_is_what_the_control_group_leaves(void **state)
{
	struct target *target = start_bulk("chain", 1500000, 16);
	const char *file = format("%s/recording", temporary_folder());

	(void)state;
	prepare_to_measure();
	const char *limit = group_start("memory", "memory.max", "memory.limit_in_bytes");
	const char *inside = format("echo $$ >%.*s/cgroup.procs && rootscan",
				    (int)(strrchr(limit, '/') - limit), limit);

	output(rootscan(format("record %d -o %s", target->pid, file)));
	write_file(limit, "40M");
	assert_failure(shell(format("%s leaks %d --private", inside, target->pid)), FAILED,
		       "control group have room for");
	output_with(LEAKS, shell(format("%s leaks %s", inside, file)));
	assert_failure(shell(format("%s heap %s", inside, file)), FAILED, "so it was ended");
	write_file(limit, "7M");
	assert_failure(shell(format("%s threads %d --private", inside, target->pid)), FAILED,
		       "control group have room for");
	target_finish(target);
}

static void side_tables_follow_resident_memory(void **state)
{
	const char *const *shape = *state;
	struct target *target =
		start_bulk(shape[0], strtoul(shape[1], NULL, 10), strtoul(shape[2], NULL, 10));

	prepare_to_measure();
	uint64_t resident = bytes_in(target->pid, "status", "RssAnon:");

	output(within(4 * resident / RS_MIB + 16, target, format("heap %d", target->pid)));
	target_finish(target);
}

static void a_long_pause_is_noted_where_a_fork_would_shorten_it(void **state)
{
	struct served forbidding = served_start("");
	struct target *target = start_bulk("text", 192, RS_MIB);
	json_t *records = report(format("heap %d --jobs 1", target->pid));
	const json_t *summary = first_of(records, "summary");
	bool was_long = json_integer_value(json_object_get(summary, "pause_us")) >= 20000;

	(void)state;
	assert_true(json_is_true(json_object_get(summary, "complete")));
	assert_int_equal(count_of(records, "note"), was_long);
	if (was_long)
		assert_contains(
			json_string_value(json_object_get(first_of(records, "note"), "message")),
			"--snapshot fork");
	assert_null(strstr(output(shell(format("rootscan heap %d --jobs 1 --socket %s", target->pid,
					       forbidding.socket_path))),
			   "--snapshot fork"));
	target_finish(target);
}

#define ON_SHAPE(test, ...) live_test_with(#test ": " #__VA_ARGS__, test, ARGV(__VA_ARGS__))

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(a_fork_that_cannot_be_made_is_named_as_the_cause),
		live_test(a_long_pause_is_noted_where_a_fork_would_shorten_it),
		live_test(what_cannot_fit_is_refused_before_any_stop),
		ON_SHAPE(an_analysis_that_outgrows_the_bound_says_what_would_do, "chain", "500000",
			 "16"),
		ON_SHAPE(an_analysis_that_outgrows_the_bound_says_what_would_do, "dense", "80000",
			 "120"),
		live_test(watch_keeps_its_figures_where_no_audit_fits),
		live_test(connections_share_the_daemons_bound),
		live_test(by_default_the_bound_is_what_the_control_group_leaves),
		ON_SHAPE(side_tables_follow_resident_memory, "untouched", "2000", "1048576"),
		ON_SHAPE(side_tables_follow_resident_memory, "mappings", "500", "20000000000"),
	};

#ifdef __SANITIZE_ADDRESS__
	/* The others would measure the sanitizer's memory. */
	cmocka_set_test_filter("a_*");
#endif
	return cmocka_run_group_tests_name("bound", tests, NULL, NULL);
}
