/* Making and ending a connection. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include "libclient/client.h"

enum {
	CONNECT_FLAGS = ROOTSCAN_CONNECT_PRIVATE | ROOTSCAN_CONNECT_NONBLOCKING |
			ROOTSCAN_CONNECT_ALLOW_TRACING,
	/* For what a working daemon does at once: accepting, greeting, reading a request. */
	PATIENCE_S = 10,
	PATIENCE_MS = PATIENCE_S * 1000,
};

/* A connected socket, or a negated errno value. */
static int dial(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval patience = { .tv_sec = PATIENCE_S };

	if (strlen(path) >= sizeof address.sun_path)
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, strlen(path) + 1);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	/* This bounds the wait for a place in the daemon's backlog. */
	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
	    TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) == 0)
		return fd;
	int error = errno;

	close(fd);
	return -error;
}

static int reach_daemon(struct rootscan_client *client, const struct rootscan_connect_opts *opts)
{
	if (opts->flags & ROOTSCAN_CONNECT_PRIVATE)
		return rs_private_daemon_start(&client->daemon, &client->error);
	const char *path = opts->socket_path ? opts->socket_path : ROOTSCAN_SYSTEM_SOCKET;
	int fd = dial(path);

	if (fd >= 0)
		return fd;
	if (!opts->socket_path && (fd == -ENOENT || fd == -ECONNREFUSED))
		return rs_private_daemon_start(&client->daemon, &client->error);
	if (fd == -EMFILE)
		return rs_fail_os(&client->error, EMFILE, "cannot make a socket to reach a daemon");
	if (fd == -EACCES || fd == -EPERM)
		return rs_fail(
			&client->error, RS_EDENIED,
			"no permission to use the daemon at %s; ask for access to that socket",
			path);
	return rs_fail(&client->error, RS_EDAEMON,
		       "cannot reach a daemon at %s: %s; check the path, and that `rootscand "
		       "--socket` serves it",
		       path, strerrordesc_np(-fd));
}

/* A caller that has closed stdout or stderr must not print into the socket. */
static int open_channel(struct rootscan_client *client, int fd)
{
	if (fd <= STDERR_FILENO) {
		RS_AUTO_CLOSE int low = fd;

		fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		if (fd < 0)
			return rs_fail_os(&client->error, errno, "cannot keep the daemon's socket");
	}
	int rc = rs_channel_open(&client->channel, fd, &client->error);

	client->channel.send_timeout_ms = PATIENCE_MS;
	return rc;
}

static int greet(struct rootscan_client *client)
{
	struct rs_error *err = &client->error;
	struct rs_message message;
	struct rs_hello hello;
	int rc = rs_client_send(client, RS_MESSAGE_HELLO, &rs_own_hello, -1);

	if (rc >= 0)
		rc = rs_client_receive(client, PATIENCE_MS, &message);
	if (rc == RS_EAGAIN)
		return rs_fail(err, RS_EDAEMON,
			       "the daemon has not answered in %d s; check the socket's path, or "
			       "restart rootscand",
			       PATIENCE_S);
	if (rc < 0)
		return rc;
	if (message.type == RS_MESSAGE_ERROR)
		return rs_client_take_error(client, &message);
	rc = rs_message_decode(&message, RS_MESSAGE_HELLO, &hello, err);
	return rc < 0 ? rc : rs_wire_agree(&rs_own_hello, &hello, err);
}

static int configure(struct rootscan_client *client, const struct rootscan_connect_opts *opts)
{
	const char *debug_path = opts->debug_path ? opts->debug_path : RS_DEFAULT_DEBUG_PATH;
	struct rs_error *err = &client->error;

	if (opts->flags & ~(uint64_t)CONNECT_FLAGS)
		return rs_fail(err, RS_EINVAL,
			       "unknown flags for rootscan_connect(); clear them, or upgrade "
			       "librootscan");
	if (opts->socket_path && (opts->flags & ROOTSCAN_CONNECT_PRIVATE))
		return rs_fail(err, RS_EINVAL,
			       "both a socket and a private daemon were asked for; choose one");
	if (opts->socket_path && !*opts->socket_path)
		return rs_fail(err, RS_EINVAL, "the socket's path is empty; give one, or none");
	if (strlen(debug_path) >= sizeof client->places.debug_path)
		return rs_fail(err, RS_EINVAL, "the debug path is longer than %d bytes; shorten it",
			       PATH_MAX - 1);
	memcpy(client->places.debug_path, debug_path, strlen(debug_path) + 1);
	client->fetch = opts->fetch;
	client->fetch_context = opts->fetch_context;
	client->nonblocking = opts->flags & ROOTSCAN_CONNECT_NONBLOCKING;
	return 0;
}

static int establish(struct rootscan_client *client, const struct rootscan_connect_opts *given)
{
	struct rootscan_connect_opts opts;

	if (rs_copy_options(client, &opts, sizeof opts, given) < 0 || configure(client, &opts) < 0)
		return client->error.code;
	int fd = reach_daemon(client, &opts);

	if (fd < 0)
		return fd;
	/* This covers its children too. Without Yama it fails, and is not needed. */
	if (client->daemon.pid != 0 && (opts.flags & ROOTSCAN_CONNECT_ALLOW_TRACING))
		prctl(PR_SET_PTRACER, client->daemon.pid);
	return open_channel(client, fd) < 0 ? client->error.code : greet(client);
}

int rootscan_connect(const struct rootscan_connect_opts *opts, struct rootscan_client **client)
{
	if (!client)
		return RS_EINVAL;
	/* Mapped, so that the queue costs nothing until it is used. */
	struct rootscan_client *made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*client = NULL;
	if (made == MAP_FAILED)
		return RS_ENOMEM;
	*client = made;
	made->channel.fd = -1;
	made->daemon.pidfd = made->input_fd = made->output_fd = -1;
	made->owner = getpid();
	return establish(made, opts) < 0 ? rs_client_break(made) : 0;
}

void rootscan_close(struct rootscan_client *client)
{
	if (!client)
		return;
	rs_client_hang_up(client);
	rs_channel_close(&client->channel);
	if (client->owner == getpid())
		rs_private_daemon_reap(&client->daemon);
	rs_close(&client->daemon.pidfd);
	rs_close(&client->input_fd);
	rs_close(&client->output_fd);
	munmap(client, sizeof *client);
}

const char *rootscan_error(const struct rootscan_client *client)
{
	return client ? client->error.message : "out of memory for a client; free some";
}

int rootscan_fd(const struct rootscan_client *client)
{
	return client && client->channel.fd >= 0 ? client->channel.fd : RS_EINVAL;
}

const char *rootscan_version(void)
{
	return ROOTSCAN_VERSION;
}
