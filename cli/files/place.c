#include "cli/files/place.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/util.h"
#include "cli/output/status.h"

enum {
	MOST_LINKS = 40
};

static bool is_one_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static int look(struct place *place)
{
	RS_AUTO_FREE char *copy = must_get(strdup(place->path));
	struct stat folder;

	free(place->folder);
	place->folder = realpath(dirname(copy), NULL);
	if (!place->folder || stat(place->folder, &folder) < 0)
		return errno;
	place->exists = lstat(place->path, &place->file) == 0;
	if (!place->exists && (errno != ENOENT || !*last_part(place->path)))
		return errno;
	place->planted = place->exists && (folder.st_mode & S_ISVTX) &&
			 (folder.st_mode & S_IWOTH) && place->file.st_uid != geteuid() &&
			 place->file.st_uid != folder.st_uid;
	return 0;
}

static int follow(struct place *place)
{
	char target[PATH_MAX];
	ssize_t length = readlink(place->path, target, sizeof target - 1);

	if (length < 0)
		return errno;
	target[length] = '\0';
	free(place->path);
	place->path = target[0] == '/' ? formatted("%s", target)
				       : formatted("%s/%s", place->folder, target);
	return 0;
}

/* The text of such a link is no path: the file may be a socket, or have no name. */
static int note_descriptor(struct place *place)
{
	RS_AUTO_FREE char *own = realpath("/proc/self/fd", NULL);

	place->is_descriptor = true;
	if (own && strcmp(own, place->folder) == 0)
		place->own_descriptor = (int)strtol(last_part(place->path), NULL, 10);
	return stat(place->path, &place->file) < 0 ? errno : 0;
}

int place_find(struct place *place, const char *name)
{
	struct statfs system;

	*place = (struct place){ .path = must_get(strdup(name)), .own_descriptor = -1 };
	if (strcmp(name, "-") == 0) {
		place->exists = place->is_descriptor = true;
		place->own_descriptor = STDOUT_FILENO;
		return fstat(STDOUT_FILENO, &place->file) < 0 ? errno : 0;
	}
	for (int links = 0; links < MOST_LINKS; links++) {
		int reason = look(place);

		if (reason || !place->exists || !S_ISLNK(place->file.st_mode))
			return reason;
		if (statfs(place->folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
			return note_descriptor(place);
		/* As under fs.protected_symlinks, which does not cover a link that we read. */
		reason = place->planted ? EACCES : follow(place);
		if (reason)
			return reason;
	}
	return ELOOP;
}

void place_free(struct place *place)
{
	free(place->path);
	free(place->folder);
}

bool is_same_file(const char *first, const char *second)
{
	RS_CLEANUP(place_free) struct place a = { 0 };
	RS_CLEANUP(place_free) struct place b = { 0 };

	if (!first || !second || place_find(&a, first) || place_find(&b, second))
		return false;
	if (a.exists || b.exists)
		return a.exists && b.exists && S_ISREG(a.file.st_mode) &&
		       is_one_inode(&a.file, &b.file);
	return a.folder && b.folder && strcmp(a.folder, b.folder) == 0 &&
	       strcmp(last_part(a.path), last_part(b.path)) == 0;
}

bool is_standard_output(const char *name)
{
	RS_CLEANUP(place_free) struct place place = { 0 };
	struct stat out;

	if (place_find(&place, name) || !place.exists)
		return false;
	return place.own_descriptor == STDOUT_FILENO ||
	       (!S_ISCHR(place.file.st_mode) && fstat(STDOUT_FILENO, &out) == 0 &&
		is_one_inode(&place.file, &out));
}
