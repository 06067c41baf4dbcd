/* rootscan leaks --at-exit */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/json_lines.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

enum {
	LEAKS = 1,
	USAGE = 2,
	FAILED = 3,
	INCOMPLETE = 4
};

/* Runs a shell line, in an empty folder, in which `rootscan` is this build's. */
static struct outcome shell_in(const char *folder, const char *line)
{
	return run(ARGV(
		"sh", "-c",
		format("export LC_ALL=C; rootscan() { \"$0\" \"$@\"; }; cd \"$1\" && %s", line),
		build_path("rootscan"), folder));
}

static json_t *report_in(const char *folder)
{
	return parse_json_lines(read_file(format("%s/report", folder)));
}

#define CHECKED "rootscan leaks --json --blocks --output report --at-exit -- "

struct ending {
	const char *way;
	int64_t threads;
	const char *complaint; /* or NULL */
};

static void finds_the_declared_leak(void **state)
{
	const struct ending *ending = *state;
	const char *folder = temporary_folder();
	struct outcome outcome =
		shell_in(folder, format(CHECKED "%s %s", target_path("endings"), ending->way));
	json_t *report = report_in(folder);
	json_t *blocks = records_of_type(report, "block");

	if (ending->complaint)
		assert_contains(outcome.err, ending->complaint);
	else
		assert_string_equal(outcome.err, "");
	assert_int_equal(outcome.status, ending->complaint ? FAILED : LEAKS);
	assert_true(json_is_true(json_object_get(summary_of(report), "complete")));
	assert_int_equal(number_field(summary_of(report), "threads"), ending->threads);
	assert_int_equal(json_array_size(blocks), 1);
	assert_contains(outcome.out,
			format("leak %s ", text_field(json_array_get(blocks, 0), "address")));
}

static void an_exit_amid_new_threads_accuses_none(void **state)
{
	(void)state;
	const char *folder = temporary_folder();
	int complete = 0;

	for (int i = 0; i < 500 && complete < 10; i++) {
		struct outcome outcome =
			shell_in(folder, format(CHECKED "%s amid-churn", target_path("endings")));

		assert_string_equal(outcome.err, "");
		if (outcome.status == INCOMPLETE)
			continue;
		complete++;
		assert_int_equal(number_field(summary_of(report_in(folder)), "leaked_blocks"), 1);
	}
	assert_true(complete > 0);
}

static void the_command_keeps_its_streams(void **state)
{
	(void)state;
	const char *folder = temporary_folder();
	struct outcome outcome =
		shell_in(folder, "echo in | " CHECKED "sh -c 'echo err >&2; exec cat'");

	assert_string_equal(outcome.out, "in\n");
	assert_string_equal(outcome.err, "err\n");
	assert_int_equal(outcome.status, 0);
	assert_string_equal(text_field(summary_of(report_in(folder)), "name"), "cat");
}

static void the_command_inherits_nothing_of_ours(void **state)
{
	(void)state;
	static const char *const probes[] = {
		"grep -E 'Sig(Blk|Ign)|Seccomp|NoNewPrivs' /proc/self/status", "ls /proc/self/fd"
	};
	const char *folder = temporary_folder();

	for (size_t i = 0; i < RS_COUNT(probes); i++)
		assert_string_equal(shell_in(folder, format(CHECKED "%s", probes[i])).out,
				    shell_in(folder, probes[i]).out);
}

static void expect_refusal(const char *arguments, int status, const char *message)
{
	struct outcome outcome =
		shell_in(temporary_folder(), format("rootscan leaks --at-exit %s", arguments));

	assert_int_equal(outcome.status, status);
	assert_contains(outcome.err, message);
	assert_string_equal(outcome.out, "");
}

static void a_refusal_runs_nothing(void **state)
{
	(void)state;
	expect_refusal("", USAGE, "the command is missing");
	expect_refusal("-- ./absent", FAILED, "cannot execute './absent': No such file");
	expect_refusal("-- /", FAILED, "cannot execute '/': Permission denied");
	expect_refusal("--socket s -- echo ran", USAGE, "--at-exit starts a daemon");
	expect_refusal("--output no/file -- echo ran", FAILED, "cannot write no/file");
}

static void a_shared_daemon_refuses(void **state)
{
	(void)state;
	struct rootscan_client *client = connect_with(
		(struct rootscan_connect_opts){ .socket_path = daemon_start(NULL).socket_path });
	const struct rootscan_capture_opts opts = { .size = sizeof opts,
						    .flags = ROOTSCAN_CAPTURE_AT_EXIT };

	assert_status(client, rootscan_capture(client, process_start(ARGV("cat"))->pid, &opts),
		      ROOTSCAN_EDENIED);
	assert_contains(rootscan_error(client), "only a private daemon");
}

struct watched {
	struct process *rootscan;
	pid_t command;
};

/* The command prints its id and then copies its input. */
static struct watched watch_cat(void)
{
	const char *line = "exec env --default-signal \"$0\" leaks --max-pause 200ms -o /dev/null "
			   "--at-exit -- sh -c 'echo $$; exec cat' 2>&1";
	struct process *process = process_start(ARGV("sh", "-c", line, build_path("rootscan")));
	pid_t command = (pid_t)strtol(process_read_line(process), NULL, 10);

	assert_int_not_equal(thread_tracer(command), 0);
	return (struct watched){ process, command };
}

static void expect_echo(const struct watched *watched)
{
	assert_int_equal(write(watched->rootscan->input, "echo\n", 5), 5);
	assert_string_equal(process_read_line(watched->rootscan), "echo");
}

static void job_control_holds_beyond_the_pause_limit(void **state)
{
	(void)state;
	struct watched watched = watch_cat();

	expect_echo(&watched);
	kill(watched.command, SIGSTOP);
	await(thread_state(watched.command) == 't');
	usleep(RS_SECOND);
	assert_int_equal(thread_state(watched.command), 't');
	kill(watched.command, SIGCONT);
	expect_echo(&watched);
	assert_in_range(process_finish(watched.rootscan), 0, LEAKS);
}

static void ctrl_c_ends_the_command_and_is_reported(void **state)
{
	(void)state;
	struct watched watched = watch_cat();

	expect_echo(&watched);
	kill(-watched.rootscan->pid, SIGINT);
	assert_contains(process_read_line(watched.rootscan), "killed by signal 2");
	assert_int_equal(process_finish(watched.rootscan), FAILED);
}

static void the_command_outlives_the_tracer(void **state)
{
	(void)state;
	struct watched watched = watch_cat();

	kill(thread_tracer(watched.command), SIGKILL);
	assert_contains(process_read_line(watched.rootscan), "the daemon went away");
	assert_untraced(watched.command);
	expect_echo(&watched);
	assert_int_equal(process_finish(watched.rootscan), FAILED);
}

static void the_command_outlives_rootscan(void **state)
{
	(void)state;
	struct watched watched = watch_cat();

	kill(watched.rootscan->pid, SIGKILL);
	await(thread_tracer(watched.command) == 0);
	expect_echo(&watched);
}

/* What glibc makes usable of a request that it serves from an arena. */
static int64_t usable_size(int64_t requested)
{
	return requested <= 24 ? 24 : (requested + 8 + 15) / 16 * 16 - 8;
}

static void totals_equal_valgrinds(void **state)
{
	const char *command = *state;
	const char *folder = temporary_folder();
	int64_t blocks = 0, bytes = 0;

	require_program("valgrind");
	write_file(format("%s/input", folder), "a b\nb c\n");
	/* Each record then has one size, and a direct one gives its own before what it holds. */
	char *log =
		shell_in(folder,
			 format("valgrind -q --leak-check=full --show-leak-kinds=definite,indirect "
				"--run-libc-freeres=no %s 2>&1 >/dev/null | tr -d , | "
				"sed -En 's/^==[0-9]+== ([0-9]+ \\()?([0-9]+) .*bytes in ([0-9]+) "
				"blocks are .*/\\2 \\3/p'",
				command))
			.out;

	for (int64_t size; (size = strtol(log, &log, 10)) > 0;) {
		int64_t count = strtol(log, &log, 10);

		blocks += count;
		bytes += count * usable_size(size / count);
	}
	if (blocks == 0) {
		print_message("this version of `%s` does not leak\n", command);
		skip();
	}
	assert_int_equal(shell_in(folder, format(CHECKED "%s", command)).status, LEAKS);
	assert_int_equal(number_field(summary_of(report_in(folder)), "leaked_blocks"), blocks);
	assert_int_equal(number_field(summary_of(report_in(folder)), "leaked_bytes"), bytes);
}

#define ENDING(way, threads, complaint)                         \
	live_test_with("ending: " way, finds_the_declared_leak, \
		       (&(struct ending){ way, threads, complaint }))
#define VALGRIND(command) live_test_with("as valgrind: " command, totals_equal_valgrinds, command)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ENDING("return", 3, NULL),
		ENDING("thread-exit", 4, NULL),
		ENDING("last-thread", 1, NULL),
		ENDING("exec-main", 3, NULL),
		ENDING("exec-thread", 3, NULL),
		ENDING("churn", 3, NULL),
		ENDING("signals", 3, NULL),
		ENDING("children", 3, NULL),
		ENDING("ignored-signal", 3, NULL),
		ENDING("abort", 3, "killed by signal 6"),
		ENDING("kill", 3, "killed by signal 9"),
		ENDING("fail", 3, "exit status 7"),
		live_test(an_exit_amid_new_threads_accuses_none),
		live_test(the_command_keeps_its_streams),
		live_test(the_command_inherits_nothing_of_ours),
		live_test(a_refusal_runs_nothing),
		live_test(a_shared_daemon_refuses),
		live_test(job_control_holds_beyond_the_pause_limit),
		live_test(ctrl_c_ends_the_command_and_is_reported),
		live_test(the_command_outlives_the_tracer),
		live_test(the_command_outlives_rootscan),
		VALGRIND("sort input"),
		VALGRIND("expr 1 + 2"),
		VALGRIND("tsort input"),
		VALGRIND("date -d yesterday"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
