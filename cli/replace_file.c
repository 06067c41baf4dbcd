#include "cli/replace_file.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/util.h"

static bool take_attributes(int fd, const char *path)
{
	struct stat old;

	if (stat(path, &old) == 0)
		return (fchown(fd, old.st_uid, old.st_gid) == 0 || errno == EPERM ||
			errno == EINVAL) &&
		       fchmod(fd, old.st_mode & ACCESSPERMS) == 0;
	mode_t mask = umask(0);

	umask(mask);
	return fchmod(fd, DEFFILEMODE & ~mask) == 0;
}

static bool write_all(int fd, const char *contents, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, contents + done, size - done);

		if (written < 0)
			return false;
		done += (size_t)written;
	}
	return true;
}

static int replace_through(char *temporary, const char *path, const char *contents, size_t size,
			   bool public)
{
	RS_AUTO_CLOSE int fd = mkstemp(temporary);

	if (fd < 0)
		return errno;
	if ((public ? fchmod(fd, 0644) == 0 : take_attributes(fd, path)) &&
	    write_all(fd, contents, size) && fsync(fd) == 0 && rename(temporary, path) == 0)
		return 0;
	int reason = errno;

	unlink(temporary);
	return reason;
}

static int replace(const char *path, const char *contents, size_t size, bool public)
{
	char *temporary;
	sigset_t all;
	sigset_t before;

	if (asprintf(&temporary, "%s.XXXXXX", path) < 0)
		return ENOMEM;
	/* So that Ctrl-C leaves no temporary file behind. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	int reason = replace_through(temporary, path, contents, size, public);

	sigprocmask(SIG_SETMASK, &before, NULL);
	free(temporary);
	return reason;
}

int replace_file(const char *path, const char *contents, size_t size)
{
	return replace(path, contents, size, false);
}

int replace_public_file(const char *path, const char *contents, size_t size)
{
	return replace(path, contents, size, true);
}
