#include "daemon/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/util.h"
#include "daemon/host.h"
#include "protocol/rootscan.h"

static bool is_abandoned_socket(const struct sockaddr_un *address)
{
	RS_AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat status;

	return lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
	       connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 &&
	       errno == ECONNREFUSED;
}

static int listen_at(const char *path, struct rs_error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(path);

	if (length == 0 || length >= sizeof address.sun_path)
		return rs_fail(err, RS_EINVAL,
			       "a socket's path must have 1 to %zu bytes; choose another",
			       sizeof address.sun_path - 1);
	memcpy(address.sun_path, path, length);
	if (is_abandoned_socket(&address))
		unlink(path);

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
	    listen(fd, SOMAXCONN) == 0)
		return fd;
	int cause = errno;

	rs_close(&fd);
	if (cause == EADDRINUSE)
		return rs_fail(err, RS_EBUSY,
			       "%s is another daemon's socket, or no socket; stop that daemon or "
			       "choose another path",
			       path);
	return rs_fail_os(err, cause, "cannot listen on %s", path);
}

static int adopt(struct rs_listener *listener, struct rs_error *err)
{
	if (fcntl(RS_PASSED_SOCKET, F_SETFL, O_NONBLOCK) < 0)
		return rs_fail_os(err, errno, "cannot use the socket that systemd passed");
	listener->fd = RS_PASSED_SOCKET;
	return RS_OK;
}

int rs_listener_open(struct rs_listener *listener, const char *path, struct rs_error *err)
{
	int passed =
		path ? 0
		     : rs_host_take_socket(SOCK_STREAM,
					   "systemd must pass one listening Unix socket; give "
					   "rootscand.socket one ListenStream=PATH, and Accept=no",
					   err);

	*listener = (struct rs_listener){ .fd = -1 };
	/* A socket would take its number, and get the log's lines. */
	if (fcntl(STDERR_FILENO, F_GETFD) < 0)
		return rs_fail(err, RS_EINVAL, "standard error is closed; give the daemon a log");
	if (passed != 0)
		return passed < 0 ? passed : adopt(listener, err);
	if (!path) {
		path = ROOTSCAN_SYSTEM_SOCKET;
		umask(0);
		mkdir(dirname((char[]){ ROOTSCAN_SYSTEM_SOCKET }), 0755);
	}
	umask(S_IXUSR | S_IXGRP | S_IXOTH); /* anyone may connect: the policy decides the rest */
	int fd = listen_at(path, err);

	if (fd < 0)
		return fd;
	*listener = (struct rs_listener){ fd, path };
	return RS_OK;
}

void rs_listener_close(struct rs_listener *listener)
{
	/* First, while no new daemon can have taken the path. */
	if (listener->fd >= 0 && listener->path)
		unlink(listener->path);
	rs_close(&listener->fd);
}
