#include "daemon/listener.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/util.h"

static bool is_abandoned_socket(const struct sockaddr_un *address)
{
	RS_AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat status;

	return lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
	       connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 &&
	       errno == ECONNREFUSED;
}

int rs_listen(const char *path, struct rs_error *err)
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
