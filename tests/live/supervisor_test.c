/* Admission, draining, and what the supervisor tells systemd. */
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/util.h"
#include "tests/support/cli.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

static const char *proc_file(pid_t pid, const char *name)
{
	return read_file(format("/proc/%d/%s", pid, name));
}

static size_t count_paths(const char *pattern)
{
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

/* 0 if there is none. */
static pid_t first_tracer(const struct daemon *daemon)
{
	pid_t pid = daemon->process->pid;

	return (pid_t)strtol(proc_file(pid, format("task/%d/children", pid)), NULL, 10);
}

static char state_of(pid_t pid)
{
	return strrchr(proc_file(pid, "stat"), ')')[2];
}

static struct rootscan_client *connect_to(const struct daemon *daemon)
{
	return connect_with((struct rootscan_connect_opts){ .socket_path = daemon->socket_path });
}

/* Its log comes on its stdout, a pipe. It has no client yet. */
static struct daemon start(const char *configuration)
{
	const char *folder = temporary_folder();
	const char *config = format("%s/config", folder);
	struct daemon daemon = { .socket_path = format("%s/socket", folder) };

	write_file(config, configuration);
	assert_int_equal(chmod(folder, 0755), 0);
	daemon.process =
		process_start(ARGV("sh", "-c", "exec \"$@\" 2>&1", "sh", build_path("rootscand"),
				   "--socket", daemon.socket_path, "--config", config));
	int probe = connect_when_listening(daemon.socket_path);

	await(first_tracer(&daemon) != 0);
	close(probe);
	await(first_tracer(&daemon) == 0);
	return daemon;
}

static void assert_refused(const struct daemon *daemon, const char *why)
{
	struct rootscan_connect_opts opts = { .size = sizeof opts,
					      .socket_path = daemon->socket_path };
	struct rootscan_client *client;
	int status = rootscan_connect(&opts, &client);
	const char *error = format("%s", rootscan_error(client));

	rootscan_close(client);
	assert_contains(error, why);
	assert_int_equal(status, ROOTSCAN_ELIMIT);
}

static struct rootscan_client *hold(const struct daemon *daemon, const struct target *target)
{
	struct rootscan_capture_opts opts = { .size = sizeof opts, .max_pause_us = 60 * RS_SECOND };
	struct rootscan_client *client = connect_to(daemon);

	assert_ok(client, rootscan_suspend(client, target->pid, &opts));
	return client;
}

static void begin_drain(const struct daemon *daemon)
{
	kill(daemon->process->pid, SIGTERM);
	await(access(daemon->socket_path, F_OK) < 0);
}

static void user_past_its_limit_is_refused_until_it_closes_one(void **state)
{
	struct daemon daemon = start("max_connections_per_user = 1");
	int first = connect_when_listening(daemon.socket_path);

	(void)state;
	assert_refused(&daemon, "raise its max_connections_per_user");
	assert_contains(process_read_line(daemon.process),
			format("audit uid=%u gid=%u pid=%d request=CONNECT target=0 host_pid=0 "
			       "pause_us=0 status=-8 outcome=failed reason=user",
			       geteuid(), getegid(), getpid()));
	close(first);
	await(first_tracer(&daemon) == 0);
	connect_to(&daemon);
}

static void act_as(uid_t user)
{
	assert_int_equal(seteuid(0), 0);
	assert_int_equal(seteuid(user), 0);
}

static void be_root_again(void *unused)
{
	(void)unused;
	act_as(0);
}

static void others_cannot_lock_root_out(void **state)
{
	if (geteuid() != 0 || seteuid(60001) < 0)
		skip();
	act_as(0);
	struct daemon daemon = start("max_connections = 1");

	defer(be_root_again, state);
	act_as(60001);
	int other = connect_when_listening(daemon.socket_path);

	act_as(60002);
	assert_refused(&daemon, "try again later");
	act_as(0);
	connect_to(&daemon);
	assert_refused(&daemon, "try again later");
	close(other);
}

static void drain_lets_a_hold_finish_and_takes_no_new_capture(void **state)
{
	struct target *target = target_start("cycles");
	struct daemon daemon = start("drain_timeout = 1h");
	struct rootscan_client *holder = hold(&daemon, target);

	(void)state;
	connect_to(&daemon); /* stays idle */
	begin_drain(&daemon);
	assert_ok(holder, rootscan_resume(holder, NULL));
	await(rootscan_capture(holder, target->pid, NULL) == ROOTSCAN_EDAEMON);
	assert_contains(rootscan_error(holder), "shutting down");
	assert_int_equal(process_finish(daemon.process), 0);
	target_finish(target);
}

/* At the drain's timeout, or else at a second signal. */
static void drain_is_cut(void **state)
{
	struct target *target = target_start("cycles");
	struct daemon daemon = start(*state ? *state : "drain_timeout = 1h");
	struct rootscan_client *holder = hold(&daemon, target);

	begin_drain(&daemon);
	if (!*state)
		kill(daemon.process->pid, SIGINT);
	assert_int_equal(process_finish(daemon.process), 0);
	assert_contains(read_to_end(daemon.process->output), "connections cut: 1");
	assert_true(rootscan_resume(holder, NULL) < 0);
	target_finish(target);
}

static void tracer_inherits_nothing_of_other_clients(void **state)
{
	struct daemon daemon = start("");
	size_t counts[2];
	char *children;

	(void)state;
	connect_to(&daemon);
	connect_to(&daemon);
	children = format("%s", proc_file(daemon.process->pid,
					  format("task/%d/children", daemon.process->pid)));
	for (size_t i = 0; i < RS_COUNT(counts); i++) {
		pid_t tracer = (pid_t)strtol(children, &children, 10);

		counts[i] = count_paths(format("/proc/%d/fd/*", tracer));
		assert_string_equal(proc_file(tracer, "oom_score_adj"), "1000\n");
	}
	assert_true(counts[0] > 3);
	assert_int_equal(counts[0], counts[1]);
}

static void lack_of_descriptors_is_waited_out(void **state)
{
	struct daemon daemon = start("");
	pid_t pid = daemon.process->pid;
	struct rlimit usual;

	(void)state;
	assert_int_equal(prlimit(pid, RLIMIT_NOFILE, NULL, &usual), 0);
	assert_int_equal(prlimit(pid, RLIMIT_NOFILE, &(struct rlimit){ 3, usual.rlim_max }, NULL),
			 0);
	int waiting = connect_when_listening(daemon.socket_path);

	assert_contains(process_read_line(daemon.process), "Too many open files");
	await(state_of(pid) == 'S'); /* which a busy loop never is */
	assert_int_equal(prlimit(pid, RLIMIT_NOFILE, &usual, NULL), 0);
	await(first_tracer(&daemon) != 0);
	close(waiting);
}

static void blocked_log_costs_only_lines(void **state)
{
	struct daemon daemon = start("max_connections = 1");
	char text[4096];

	(void)state;
	assert_true(fcntl(daemon.process->output, F_SETPIPE_SZ, sizeof text) > 0);
	connect_to(&daemon);
	for (int i = 0; i < 100; i++)
		assert_refused(&daemon, "max_connections");
	assert_true(read(daemon.process->output, text, sizeof text) > 0);
	assert_refused(&daemon, "max_connections");
	assert_contains(process_read_line(daemon.process), "the log was blocked; lines lost: ");
	begin_drain(&daemon);
	assert_int_equal(process_finish(daemon.process), 0);
}

static int bound_socket(int type, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, type, 0);

	snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
	assert_int_equal(bind(fd, (const struct sockaddr *)&address, sizeof address), 0);
	return fd;
}

static const char *next_notice(int manager)
{
	char *notice = allocate(256);

	assert_int_equal(poll(&(struct pollfd){ .fd = manager, .events = POLLIN }, 1,
			      PATIENCE_US / RS_MILLISECOND),
			 1);
	assert_true(read(manager, notice, 255) > 0);
	return notice;
}

static void manager_passes_the_socket_and_is_kept_informed(void **state)
{
	if (shell(format("test %s -ef %s", build_path("rootscan"), build_path("rootscand")))
		    .status == 0)
		skip(); /* the single file does not speak to systemd */
	const char *notices = format("%s/notify", temporary_folder());
	struct daemon daemon = { .socket_path = format("%s/socket", temporary_folder()) };
	RS_AUTO_CLOSE int manager = bound_socket(SOCK_DGRAM, notices);
	RS_AUTO_CLOSE int listener = bound_socket(SOCK_STREAM, daemon.socket_path);
	const char *program = build_path("rootscand");

	(void)state;
	assert_int_equal(listen(listener, 1), 0);
	daemon.process = process_fork();
	if (daemon.process->pid == 0) {
		dup2(listener, 3);
		setenv("NOTIFY_SOCKET", notices, 1);
		execlp("sh", "sh", "-c",
		       "LISTEN_PID=$$ LISTEN_FDS=1 WATCHDOG_USEC=300000 exec \"$0\" --config "
		       "/dev/null",
		       program, NULL);
		_exit(EXIT_FAILURE);
	}
	assert_string_equal(next_notice(manager), "READY=1");
	assert_string_equal(next_notice(manager), "WATCHDOG=1");
	assert_string_equal(next_notice(manager), "WATCHDOG=1");
	connect_to(&daemon);
	kill(daemon.process->pid, SIGTERM);
	await(strstr(next_notice(manager), "STOPPING=1\nEXTEND_TIMEOUT_USEC=12000000"));
	rs_close(&manager);
	assert_int_equal(process_finish(daemon.process), 0);
	assert_int_equal(access(daemon.socket_path, F_OK), 0);
}

static void configuration_is_checked_without_serving(void **state)
{
	const char *program = build_path("rootscand");
	const char *path = format("%s/config", temporary_folder());

	(void)state;
	assert_int_equal(run(ARGV(program, "--check-config", "--config", path)).status, 2);
	write_file(path, "max_hold = 1s\n");
	assert_contains(output_of(ARGV(program, "--check-config", "--config", path)), "is valid");
	assert_contains(run(ARGV(program, "--private", "--config", path)).err, "no configuration");
	write_file(path, "max_hold = 1\n");
	struct outcome outcome = run(ARGV(program, "--check-config", "--config", path));

	assert_int_equal(outcome.status, 2);
	assert_contains(outcome.err, format("%s:1: max_hold", path));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(user_past_its_limit_is_refused_until_it_closes_one),
		live_test(others_cannot_lock_root_out),
		live_test(drain_lets_a_hold_finish_and_takes_no_new_capture),
		live_test_with("drain_is_cut_at_its_timeout", drain_is_cut,
			       "drain_timeout = 100ms"),
		live_test_with("drain_is_cut_by_a_second_signal", drain_is_cut, NULL),
		live_test(tracer_inherits_nothing_of_other_clients),
		live_test(lack_of_descriptors_is_waited_out),
		live_test(blocked_log_costs_only_lines),
		live_test(manager_passes_the_socket_and_is_kept_informed),
		live_test(configuration_is_checked_without_serving),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
