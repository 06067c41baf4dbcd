/* The worst latency that a client of redis sees during a scan. */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "bench/bench.h"
#include "bench/cores.h"
#include "bench/scan.h"

enum {
	ROUNDS = 3,
	KEYS = 5000000,
	VALUE_SIZE = 100,
	IDLE_US = 100, /* between requests */
	CONNECT_TRIES = 500
};

struct client {
	FILE *server;
	atomic_bool done;
	uint64_t worst_us;
};

/* Every request of ours has a reply of one line. */
static void request(FILE *server, const char *line)
{
	char reply[256];

	if (dprintf(fileno(server), "%s\r\n", line) < 0 || !fgets(reply, sizeof reply, server) ||
	    reply[0] == '-')
		errx(EXIT_FAILURE, "redis-server did not answer %s", line);
}

/* Writes to scattered keys, which after a fork makes the server copy pages. */
static void *keep_writing(void *argument)
{
	struct client *client = argument;
	char line[64];

	for (uint64_t turn = 0; !client->done; turn++, usleep(IDLE_US)) {
		uint64_t begin = rs_now_us();

		snprintf(line, sizeof line, "SETRANGE key:%d 0 x", (int)(turn * 7919 % KEYS));
		request(client->server, line);
		client->worst_us = rs_max(client->worst_us, rs_now_us() - begin);
	}
	return NULL;
}

static void leave_alone(const char *pid_text)
{
	(void)pid_text;
	sleep(1);
}

static void check_by_copy(const char *pid_text)
{
	json_decref(run_by_snapshot("leaks", pid_text, "copy", 0, 0));
}

static void check_by_fork(const char *pid_text)
{
	json_decref(run_by_snapshot("leaks", pid_text, "fork", 0, 0));
}

/* The last is the yardstick. */
static const struct way {
	const char *name;
	void (*run)(const char *pid_text);
} ways[] = {
	{ "nothing, for 1 s", leave_alone },
	{ "leaks", check_by_copy },
	{ "leaks --snapshot fork", check_by_fork },
	{ "gcore", gcore },
};

static FILE *connect_to(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	for (int tries = 0; fd >= 0 && tries < CONNECT_TRIES; tries++, usleep(10 * RS_MILLISECOND))
		if (connect(fd, (const struct sockaddr *)address, sizeof *address) == 0)
			return fdopen(fd, "r");
	return NULL;
}

static uint64_t worst_during(const struct way *way, FILE *server, const char *pid_text)
{
	struct client client = { .server = server };
	pthread_t thread;

	core_file_empty();
	if (pthread_create(&thread, NULL, keep_writing, &client) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	way->run(pid_text);
	client.done = true;
	pthread_join(thread, NULL);
	return client.worst_us;
}

void bench_redis(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct samples worst[RS_COUNT(ways)] = { 0 };
	char pid_text[16];
	char fill[64];

	printf("redis: the longest request, in milliseconds, to a server with %d keys\n", KEYS);
	snprintf(address.sun_path, sizeof address.sun_path, "%s.socket", core_file());
	pid_t pid =
		server_start(ARGV("redis-server", "--port", "0", "--unixsocket", address.sun_path,
				  "--save", "", "--enable-debug-command", "yes"));
	FILE *server = connect_to(&address);

	if (!server)
		errx(EXIT_FAILURE, "redis-server does not listen; the section needs version 7");
	snprintf(pid_text, sizeof pid_text, "%d", pid);
	snprintf(fill, sizeof fill, "DEBUG POPULATE %d key %d", KEYS, VALUE_SIZE);
	request(server, fill);
	for (size_t round = 0; round < ROUNDS; round++)
		for (size_t i = 0; i < RS_COUNT(ways); i++)
			samples_add(&worst[i], worst_during(&ways[i], server, pid_text));
	printf("%-22s %9s %8s\n", "during", "median", "x gcore");
	for (size_t i = 0; i < RS_COUNT(ways); i++)
		printf("%-22s %9.1f %8.3f\n", ways[i].name,
		       samples_median(&worst[i]) / RS_MILLISECOND,
		       samples_ratio(&worst[i], &worst[RS_COUNT(ways) - 1]));
	fclose(server);
	server_end(pid);
	core_file_empty();
}
