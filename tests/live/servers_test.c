/* Unmodified programs: they still work after a scan, and their frames are eu-stack's. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/allocators.h"
#include "tests/support/answer.h"
#include "tests/support/daemon.h"
#include "tests/support/files.h"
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

static void nginx(void **state)
{
	const char *folder = temporary_folder();
	const char *path = format("%s/socket", folder);
	const char *settings = format("%s/nginx.conf", folder);

	(void)state;
	write_file(settings,
		   format("daemon off; master_process off; pid pid; error_log stderr; events {}\n"
			  "http { access_log off; client_body_temp_path t; proxy_temp_path t;\n"
			  "fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;\n"
			  "server { listen unix:%s; return 204; } }\n",
			  path));
	check_server(ARGV(require_program("nginx"), "-p", folder, "-c", settings),
		     (struct server){ path, "GET / HTTP/1.0\r\n\r\n", " 204 ",
				      "ngx_process_events_and_timers" });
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
		live_test(redis_server),
		live_test(redis_counts_the_same_bytes),
		live_test(memcached),
		live_test(python3),
	};

	return cmocka_run_group_tests_name("servers", tests, NULL, NULL);
}
