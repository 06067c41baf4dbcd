/* Writing to a descriptor of any kind, which may be somebody else's and not block. */
#pragma once

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* Gives 0 or an errno value. That is EINTR if a signal's handler ends a wait. */
static inline int rs_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno != EAGAIN ||
			 poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1) < 0)
			return errno;
	}
	return 0;
}
