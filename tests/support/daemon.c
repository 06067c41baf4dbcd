#include "tests/support/daemon.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/support/files.h"
#include "tests/support/test.h"

int connect_when_listening(const char *path)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	assert_true(fd >= 0 && strlen(path) < sizeof address.sun_path);
	memcpy(address.sun_path, path, strlen(path) + 1);
	await(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
	return fd;
}

struct daemon daemon_start(const char *option)
{
	const char *path = format("%s/socket", temporary_folder());
	struct process *process = process_start(
		ARGV(build_path("rootscand"), "--socket", path, "--config", "/dev/null", option));

	close(connect_when_listening(path));
	return (struct daemon){ process, path };
}

static void close_client(void *client)
{
	rootscan_close(client);
}

struct rootscan_client *connect_with(struct rootscan_connect_opts opts)
{
	struct rootscan_client *client;

	opts.size = sizeof opts;
	if (!opts.socket_path)
		opts.flags |= ROOTSCAN_CONNECT_PRIVATE;
	assert_int_equal(setenv("ROOTSCAND", build_path("rootscand"), 1), 0);
	int status = rootscan_connect(&opts, &client);

	defer(close_client, client);
	assert_ok(client, status);
	return client;
}

struct rootscan_client *connect_private(void)
{
	return connect_with((struct rootscan_connect_opts){ 0 });
}

void check_status(const struct rootscan_client *client, int status, int expected, const char *file,
		  int line)
{
	if (status == expected)
		return;
	print_error("status %d instead of %d: %s\n", status, expected,
		    status < 0 ? rootscan_error(client) : "no error");
	_fail(file, line);
}
