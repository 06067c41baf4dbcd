#include "cli/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/util.h"

static enum exit_status cannot_write(const struct new_file *file)
{
	return fail(EXIT_FAILED, "cannot write %s: %s; %s", file->name, strerror(errno),
		    errno == ENOSPC || errno == EDQUOT ? "free some space, or choose another disk"
						       : "choose another place");
}

static char *folder_of(const char *path)
{
	RS_AUTO_FREE char *copy = strdup(path);
	char *folder = copy ? strdup(dirname(copy)) : NULL;

	need_memory(folder != NULL);
	return folder;
}

static _Noreturn void remove_when_closed(int socket, const char *path)
{
	char byte;

	dup2(socket, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
		;
	unlink(path);
	_exit(0);
}

/* Chooses a temporary name, and starts a process that removes it once we have ended, even by
 * SIGKILL. That is a grandchild in its own session, so that nobody has to wait for it. */
static bool reserve_temporary(struct new_file *file)
{
	RS_AUTO_FREE char *folder = folder_of(file->path);
	int ends[2];
	int status = 0;
	unsigned long long chance;

	if (getrandom(&chance, sizeof chance, 0) < 0)
		return false;
	need_memory(asprintf(&file->temporary, "%s/.rootscan-%016llx", folder, chance) >= 0);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return false;
	RS_AUTO_CLOSE int theirs = ends[1];
	pid_t child = fork();

	file->janitor = ends[0];
	if (child == 0) {
		setsid();
		child = fork();
		if (child == 0)
			remove_when_closed(theirs, file->temporary);
		_exit(child < 0 ? errno : 0);
	}
	if (child < 0)
		return false;
	waitpid(child, &status, 0);
	errno = WEXITSTATUS(status);
	return status == 0;
}

static int open_beside(struct new_file *file)
{
	RS_AUTO_FREE char *folder = folder_of(file->path);
	int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	if (fd >= 0 || errno != EOPNOTSUPP || !reserve_temporary(file))
		return fd;
	return open(file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
}

enum exit_status new_file_open(struct new_file *file, const char *name)
{
	const char *path = strcmp(name, "-") == 0 ? "/dev/stdout" : name;
	struct stat old;
	bool exists = stat(path, &old) == 0;

	*file = (struct new_file){ .name = name, .fd = -1, .janitor = -1 };
	if (!exists && (errno != ENOENT || path[strlen(path) - 1] == '/'))
		return cannot_write(file);
	if (exists && !S_ISREG(old.st_mode))
		file->fd = path == name ? open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC)
					: fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else if ((file->path = exists ? realpath(path, NULL) : strdup(path)) != NULL)
		file->fd = open_beside(file);
	if (file->fd < 0)
		return cannot_write(file);
	if (isatty(file->fd))
		return fail(EXIT_USAGE, "%s is a terminal; give a file or a pipe", name);
	return EXIT_DONE;
}

enum exit_status new_file_write(const struct new_file *file, const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(file->fd, bytes + done, size - done);

		if (written < 0 && errno != EINTR)
			return cannot_write(file);
		done += written < 0 ? 0 : (size_t)written;
	}
	return EXIT_DONE;
}

static bool link_as(int fd, const char *path)
{
	char self[32];

	snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
	return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static bool give_name(struct new_file *file)
{
	if (!file->temporary) {
		if (link_as(file->fd, file->path))
			return true;
		/* Only a rename replaces a file. */
		if (errno != EEXIST || !reserve_temporary(file) ||
		    !link_as(file->fd, file->temporary))
			return false;
	}
	return rename(file->temporary, file->path) == 0;
}

enum exit_status new_file_commit(struct new_file *file)
{
	if (!file->path)
		return EXIT_DONE;
	if (fsync(file->fd) < 0 || !give_name(file))
		return cannot_write(file);
	RS_AUTO_FREE char *path = folder_of(file->path);
	RS_AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* The file is whole either way; this only makes its name outlast a power cut. */
	if (folder >= 0)
		fsync(folder);
	return EXIT_DONE;
}

void new_file_close(struct new_file *file)
{
	rs_close(&file->fd);
	if (file->temporary)
		unlink(file->temporary);
	rs_close(&file->janitor);
	free(file->temporary);
	free(file->path);
}
