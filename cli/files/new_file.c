#include "cli/files/new_file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/util.h"
#include "base/write_all.h"

#define OWN_DESCRIPTORS "/proc/self/fd"
#define OPEN_FLAGS (O_NOCTTY | O_CLOEXEC)

void make_private_if_empty(int fd)
{
	struct stat file;

	if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size == 0)
		fchmod(fd, FILE_PRIVATE);
}

static int open_stream(struct new_file *file)
{
	const struct place *place = &file->place;

	file->is_stream = true;
	file->fd = place->own_descriptor >= 0
			   ? fcntl(place->own_descriptor, F_DUPFD_CLOEXEC, 0)
			   : open(place->path,
				  O_WRONLY | OPEN_FLAGS | (place->is_descriptor ? O_APPEND : 0));
	if (file->fd < 0)
		return errno;
	if ((fcntl(file->fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return EBADF;
	if (file->readers == FILE_PRIVATE)
		make_private_if_empty(file->fd);
	return 0;
}

/* What root writes for a user must open in that user's browser or editor. Only root succeeds. */
static int give_to_its_user(const struct new_file *file)
{
	const struct place *place = &file->place;
	const char *caller = getenv("SUDO_UID");
	struct stat like = place->file;

	if (place->exists ? place->planted
			  : !caller || stat(place->folder, &like) < 0 ||
				    like.st_uid != strtoul(caller, NULL, 10))
		return 0;
	return fchown(file->fd, like.st_uid, like.st_gid) < 0 && errno == EDQUOT ? errno : 0;
}

static int open_beside(struct new_file *file)
{
	const struct place *place = &file->place;

	/* A file without a name can get one only through /proc. */
	bool linkable = access(OWN_DESCRIPTORS, F_OK) == 0;

	if (linkable)
		file->fd = open(place->folder, O_TMPFILE | O_RDWR | OPEN_FLAGS, FILE_PRIVATE);
	if (file->fd < 0 && (!linkable || errno == EOPNOTSUPP) &&
	    temporary_name_reserve(&file->temporary, place->folder))
		file->fd = open(file->temporary.path, O_CREAT | O_EXCL | O_RDWR | OPEN_FLAGS,
				FILE_PRIVATE);
	if (file->fd < 0)
		return errno;
	/* Some file systems have neither modes nor owners. */
	fchmod(file->fd, file->readers);
	return file->readers == FILE_PRIVATE ? give_to_its_user(file) : 0;
}

static bool is_mounted(const char *path)
{
	struct statx file;

	return statx(AT_FDCWD, path, 0, 0, &file) == 0 &&
	       (file.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* The new contents wait elsewhere: in memory, if a container has no folder for that. */
static int open_fixed(struct new_file *file)
{
	const char *folder = getenv("TMPDIR");
	mode_t mode = file->place.file.st_mode & ALLPERMS;

	file->fixed = open(file->place.path, O_WRONLY | O_NOFOLLOW | OPEN_FLAGS);
	if (file->fixed < 0)
		return errno;
	/* This changes nothing, but fails now if the mode could not be narrowed later. */
	if (file->readers == FILE_PRIVATE && (mode & (S_IRGRP | S_IROTH)) &&
	    fchmod(file->fixed, mode) < 0)
		return errno;
	file->fd = open(folder ? folder : P_tmpdir, O_TMPFILE | O_RDWR | OPEN_FLAGS, FILE_PRIVATE);
	if (file->fd < 0)
		file->fd = memfd_create("rootscan", MFD_CLOEXEC);
	return file->fd < 0 ? errno : 0;
}

static bool may_write(const char *path)
{
	return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
}

int new_file_open(struct new_file *file, const char *name, enum file_readers readers)
{
	const struct place *place = &file->place;

	*file = (struct new_file){ .name = name, .readers = readers, .fd = -1, .fixed = -1 };
	int reason = place_find(&file->place, name);

	if (reason || !place->exists)
		return reason ? reason : open_beside(file);
	/* Whoever has planted a FIFO would read it; a file can be replaced only by root. */
	if (place->planted && (!S_ISREG(place->file.st_mode) || geteuid() != 0))
		return EACCES;
	if (place->is_descriptor || !S_ISREG(place->file.st_mode))
		return open_stream(file);
	if (is_mounted(place->path) || !may_write(place->folder))
		return open_fixed(file);
	return readers == FILE_PUBLIC || may_write(place->path) ? open_beside(file) : errno;
}

static bool link_as(int fd, const char *path)
{
	char self[32];

	snprintf(self, sizeof self, OWN_DESCRIPTORS "/%d", fd);
	return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static bool give_name(struct new_file *file)
{
	if (!file->temporary.path) {
		if (link_as(file->fd, file->place.path))
			return true;
		/* Only a rename replaces a file. */
		if (errno != EEXIST ||
		    !temporary_name_reserve(&file->temporary, file->place.folder) ||
		    !link_as(file->fd, file->temporary.path))
			return false;
	}
	return rename(file->temporary.path, file->place.path) == 0;
}

static int commit_by_name(struct new_file *file)
{
	if (fsync(file->fd) < 0 || !give_name(file))
		return errno;
	RS_AUTO_CLOSE int folder = open(file->place.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* The file is whole either way; this only makes its name outlast a power cut. */
	if (folder >= 0)
		fsync(folder);
	return 0;
}

static int copy_over_fixed(const struct new_file *file)
{
	off_t size = lseek(file->fd, 0, SEEK_END);

	/* First, so that a full disk leaves the old contents. */
	if (size > 0 && fallocate(file->fixed, FALLOC_FL_KEEP_SIZE, 0, size) < 0 &&
	    errno != EOPNOTSUPP)
		return errno;
	fchmod(file->fixed, file->readers);
	for (off_t done = 0; done < size;)
		if (sendfile(file->fixed, file->fd, &done, (size_t)(size - done)) < 0)
			return errno;
	return ftruncate(file->fixed, size) < 0 || fsync(file->fixed) < 0 ? errno : 0;
}

int new_file_commit(struct new_file *file)
{
	sigset_t all;
	sigset_t before;

	if (file->is_stream)
		return 0;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	int reason = file->fixed >= 0 ? copy_over_fixed(file) : commit_by_name(file);

	sigprocmask(SIG_SETMASK, &before, NULL);
	return reason;
}

int new_file_fill(struct new_file *file, const void *bytes, size_t size)
{
	int reason = rs_write_all(file->fd, bytes, size);

	return reason ? reason : new_file_commit(file);
}

enum exit_status new_file_outcome(const struct new_file *file, int reason)
{
	if (reason == 0)
		return EXIT_DONE;
	return fail(EXIT_FAILED, "cannot write %s: %s; %s",
		    strcmp(file->name, "-") == 0 ? "standard output" : file->name, strerror(reason),
		    reason == EPERM && file->fixed >= 0
			    ? "others may read it, so have its owner give it to you"
			    : fix_for(reason, "choose another place"));
}

enum exit_status new_file_open_binary(struct new_file *file, const char *name)
{
	int reason = new_file_open(file, name, FILE_PRIVATE);

	if (reason == 0 && isatty(file->fd))
		return fail(EXIT_USAGE, "%s is a terminal; give a file or a pipe", name);
	return new_file_outcome(file, reason);
}

void new_file_close(struct new_file *file)
{
	if (!file->name)
		return;
	rs_close(&file->fd);
	rs_close(&file->fixed);
	temporary_name_release(&file->temporary);
	place_free(&file->place);
	*file = (struct new_file){ 0 };
}
