/* Unmodified programs: they still work after a scan, and their frames are eu-stack's. */
#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/allocators.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
#include "tests/support/footprint.h"
#include "tests/support/forks.h"
#include "tests/support/served.h"
#include "tests/support/target.h"
#include "tests/support/test.h"
#include "tests/support/threads.h"

/* The addresses of the thread's frames. */
static const char *our_frames(const struct answer *answer, pid_t tid)
{
	const char *text = "";

	for (size_t i = 0; i < answer->frames.count; i++)
		if (answer->frames.at[i].tid == tid)
			text = format("%s %" PRIx64, text, answer->frames.at[i].pc);
	return text;
}

/* From lines such as "#0  0x00007f3a5c8e1f26" below "TID 1234:". */
static const char *their_frames(const char *listing, pid_t tid)
{
	const char *heading = format("TID %d:\n", tid);
	const char *text = "";

	assert_contains(listing, heading);
	char *lines = format("%s", strstr(listing, heading) + strlen(heading));

	for (char *line; (line = strsep(&lines, "\n")) && line[0] == '#';)
		text = format("%s %llx", text, strtoull(strchr(line, ' '), NULL, 16));
	return text;
}

static void assert_frames_equal_eu_stacks(pid_t pid)
{
	const char *eu_stack = require_program("eu-stack");

	/* Stopped, so that both see the same instant. */
	assert_int_equal(kill(pid, SIGSTOP), 0);
	await_all_threads(pid, 'T');
	const struct answer *answer = scan(pid);

	await_all_threads(pid, 'T');
	assert_int_equal(unsetenv("DEBUGINFOD_URLS"), 0);
	const char *listing = output_of(ARGV(eu_stack, "-q", "-p", format("%d", pid)));

	for (const pid_t *tid = thread_ids(pid); *tid; tid++)
		assert_string_equal(our_frames(answer, *tid), their_frames(listing, *tid));
}

static void assert_scan_shows(pid_t pid, const char *function)
{
	await_all_threads(pid, 'S');
	const struct answer *answer = scan(pid);

	assert_complete(answer);
	assert_contains(call_chain(answer, (uint64_t)pid), function);
	assert_true(answer->roots.count > answer->threads.count);
	assert_untraced(pid);
}

static void assert_no_leak(pid_t pid)
{
	const struct answer *answer = scan_heap(connect_private(), pid);

	assert_complete(answer);
	assert_true(answer->summary.reachable_blocks > 0);
	assert_int_equal(answer->summary.leaked_blocks, 0);
}

struct server {
	const char *socket_path;
	const char *request;
	const char *reply;
	const char *event_loop;
};

static void assert_serves(const struct server *server)
{
	RS_AUTO_CLOSE int fd = connect_when_listening(server->socket_path);
	char reply[256] = "";

	assert_int_equal(send(fd, server->request, strlen(server->request), MSG_NOSIGNAL),
			 strlen(server->request));
	assert_true(recv(fd, reply, sizeof reply - 1, 0) > 0);
	assert_contains(reply, server->reply);
}

static pid_t check_server(const char *const argv[], struct server server)
{
	pid_t pid = process_start(argv)->pid;

	assert_serves(&server);
	assert_scan_shows(pid, server.event_loop);
	assert_serves(&server);
	assert_frames_equal_eu_stacks(pid);
	return pid;
}

/* `main_settings` and `http_settings` go into its configuration. */
static const char *const *nginx_command(const char *folder, const char *main_settings,
					const char *http_settings)
{
	const char *settings = format("%s/nginx.conf", folder);
	const char *const argv[] = { require_program("nginx"), "-p", folder, "-c", settings, NULL };

	write_file(settings,
		   format("daemon off; %s pid pid; error_log stderr; events {}\n"
			  "http { access_log off; client_body_temp_path t; proxy_temp_path t;\n"
			  "fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t; %s\n"
			  "server { listen unix:%s/socket; return 204; } }\n",
			  main_settings, http_settings, folder));
	return memcpy(allocate(sizeof argv), argv, sizeof argv);
}

static struct server nginx_in(const char *folder)
{
	return (struct server){ format("%s/socket", folder), "GET / HTTP/1.0\r\n\r\n", " 204 ",
				"ngx_process_events_and_timers" };
}

static void nginx(void **state)
{
	const char *folder = temporary_folder();

	(void)state;
	check_server(nginx_command(folder, "master_process off;", ""), nginx_in(folder));
}

static void continue_all(void *pids)
{
	for (const pid_t *pid = pids; *pid; pid++)
		kill(*pid, SIGCONT);
}

static void stop_all(const pid_t *pids)
{
	for (const pid_t *pid = defer(continue_all, (void *)pids); *pid; pid++) {
		assert_int_equal(kill(*pid, SIGSTOP), 0);
		await(strchr("TZ", thread_state(*pid)));
	}
}

static void assert_scans_cost_no_memory(struct rootscan_client *client, pid_t pid)
{
	struct footprint before = footprint_of(pid);

	for (unsigned n = repeats("SERVER_SCANS", 1); n > 0; n--) {
		assert_complete(scan_heap(client, pid));
		assert_complete(scan_with(client, pid));
	}
	assert_no_growth(pid, before, 0);
}

/* All are stopped meanwhile, so that none grows by its own work. SERVER_SCANS=50 gives the full
 * run. */
static void assert_family_keeps_its_size(pid_t parent)
{
	struct rootscan_client *client = connect_private();
	pid_t *alone = allocate(2 * sizeof *alone);

	alone[0] = parent;
	stop_all(alone);
	const pid_t *children = children_of(parent);

	stop_all(children);
	assert_scans_cost_no_memory(client, parent);
	for (const pid_t *child = children; *child; child++)
		if (thread_state(*child) == 'T')
			assert_scans_cost_no_memory(client, *child);
	continue_all(alone);
	continue_all((void *)children);
}

static void nginx_with_workers_keeps_its_size(void **state)
{
	const char *folder = temporary_folder();
	const struct server server = nginx_in(folder);

	(void)state;
	require_root();
	pid_t pid = process_start(nginx_command(folder, "worker_processes 2;",
						"limit_req_zone $uri zone=paths:64m rate=1r/s;"))
			    ->pid;

	assert_serves(&server);
	await(count_children(pid) == 2);
	assert_family_keeps_its_size(pid);
	assert_serves(&server);
}

/* PostgreSQL refuses to run as root. */
static struct process *start_postgres_tool(const char *folder, const char *command)
{
	glob_t found;

	if (glob("/usr/lib/postgresql/*/bin/postgres", 0, NULL, &found) != 0)
		skip();
	const char *programs = dirname(format("%s", found.gl_pathv[0]));

	globfree(&found);
	return process_start(ARGV("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
				  "env", "-C", folder, format("PGHOST=%s", folder), "PGDATA=data",
				  "PGDATABASE=postgres", "sh", "-c",
				  format("exec %s/%s >>log 2>&1", programs, command)));
}

/* Its children lead groups of their own, and only it can remove its System V segment. */
static void end_postgres(void *process)
{
	kill(((struct process *)process)->pid, SIGQUIT);
	process_finish(process);
}

static void postgresql_under_load_keeps_its_size(void **state)
{
	const char *folder = temporary_folder();

	(void)state;
	require_root();
	assert_int_equal(chmod(folder, 0777), 0);
	assert_int_equal(
		process_finish(start_postgres_tool(folder, "initdb --no-sync --no-locale")), 0);
	struct process *server =
		defer(end_postgres,
		      start_postgres_tool(
			      folder, "postgres -h '' -k $PGHOST -F -B 32MB -c autovacuum=off"));

	await(process_finish(start_postgres_tool(folder, "pg_isready")) == 0);
	assert_int_equal(process_finish(start_postgres_tool(folder, "pgbench --initialize")), 0);
	start_postgres_tool(folder, "pgbench --rate=200 --time=3600 --progress=1");
	await(strstr(read_file(format("%s/log", folder)), "progress: "));
	assert_family_keeps_its_size(server->pid);
	assert_int_equal(process_finish(start_postgres_tool(folder, "pgbench -n -t 10")), 0);
}

static void redis_server(void **state)
{
	const char *folder = temporary_folder();
	const char *path = format("%s/socket", folder);

	(void)state;
	check_server(ARGV(require_program("redis-server"), "--port", "0", "--unixsocket", path,
			  "--dir", folder),
		     (struct server){ path, "PING\r\n", "+PONG", "aeMain" });
}

/* REDIS_KEYS=1000000 gives the full run. */
static void redis_counts_the_same_bytes(void **state)
{
	static const char fill[] = "for i = 1, ARGV[1] do redis.call('SET', 'key:' .. i, "
				   "string.rep('x', i % 300)) end";
	const char *folder = temporary_folder();
	const char *path = format("%s/socket", folder);
	const char *client = require_program("redis-cli");
	unsigned keys = repeats("REDIS_KEYS", 400000);
	pid_t pid = process_start(ARGV(require_program("redis-server"), "--port", "0",
				       "--unixsocket", path, "--dir", folder, "--save", ""))
			    ->pid;

	(void)state;
	assert_serves(
		&(struct server){ .socket_path = path, .request = "PING\r\n", .reply = "+PONG" });
	output_of(ARGV(client, "-s", path, "EVAL", fill, "0", format("%u", keys)));
	assert_string_equal(output_of(ARGV(client, "-s", path, "DBSIZE")), format("%u\n", keys));
	/* Lua's garbage is in our count, and not in Redis's. */
	output_of(ARGV(client, "-s", path, "SCRIPT", "FLUSH"));
	/* Stops the table's gradual growth, whose end frees the old one. */
	output_of(ARGV(client, "-s", path, "CONFIG", "SET", "activerehashing", "no"));
	const char *info = output_of(ARGV(client, "-s", path, "INFO", "memory"));
	const struct answer *answer = scan_heap(connect_private(), pid);

	assert_contains(info, "used_memory:");
	uint64_t theirs = strtoull(strchr(strstr(info, "used_memory:"), ':') + 1, NULL, 10);

	print_message("%u keys: %" PRIu64 " bytes in use, used_memory %" PRIu64 "\n", keys,
		      answer->summary.bytes, theirs);
	assert_complete(answer);
	assert_int_equal(answer->summary.leaked_blocks, 0);
	assert_in_range(answer->summary.bytes, theirs - theirs / 100, theirs + theirs / 100);
}

static void memcached(void **state)
{
	const char *path = format("%s/socket", temporary_folder());

	(void)state;
	/* It heeds -u only when root starts it, and then insists on it. */
	assert_no_leak(
		check_server(ARGV(require_program("memcached"), "-s", path, "-u", "root"),
			     (struct server){ path, "version\r\n", "VERSION", "event_base_loop" }));
}

static void python3(void **state)
{
	static const char script[] =
		"import sys, threading\n"
		"threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
		"print('ready', flush=True)\n"
		"sys.stdin.read()\n";
	struct target *target =
		target_start_command(ARGV(require_program("python3"), "-c", script));

	(void)state;
	assert_scan_shows(target->pid, "PyEval_EvalCode");
	assert_no_leak(target->pid);
	assert_frames_equal_eu_stacks(target->pid);
	assert_int_equal(kill(target->pid, SIGCONT), 0);
	target_finish(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(nginx),
		live_test(nginx_with_workers_keeps_its_size),
		live_test(postgresql_under_load_keeps_its_size),
		live_test(redis_server),
		live_test(redis_counts_the_same_bytes),
		live_test(memcached),
		live_test(python3),
	};

	return cmocka_run_group_tests_name("servers", tests, NULL, NULL);
}
