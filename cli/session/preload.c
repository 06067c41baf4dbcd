#include "cli/session/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <zlib.h>

#include "base/util.h"
#include "cli/files/new_file.h"
#include "cli/output/text.h"
#include "protocol/birth_table.h"

/* mk/preload.mk builds it. */
__asm__(".pushsection .rodata\n"
	"preload_start: .incbin \"preload.so\"\n"
	"preload_end:\n"
	".popsection");
extern const uint8_t preload_start[] __attribute__((visibility("hidden")));
extern const uint8_t preload_end[] __attribute__((visibility("hidden")));

/* A process may change its user, and must still be able to load the library. */
enum {
	FOLDER_MODE = 0755
};

/* These give NULL, or why not. */

/* Whoever may rename a folder on the way could put a library of their own in place of ours.
 * `parent` has no links. In a user namespace, root is known only as the owner of "/". */
static const char *check_parent(const char *parent)
{
	RS_AUTO_FREE char *copy = must_get(strdup(parent));
	struct stat root;
	struct stat status;

	if (lstat("/", &root) < 0)
		return strerror(errno);
	for (char *path = copy;; path = dirname(path)) {
		if (lstat(path, &status) < 0)
			return strerror(errno);
		if ((status.st_uid != geteuid() && status.st_uid != 0 &&
		     status.st_uid != root.st_uid) ||
		    ((status.st_mode & (S_IWGRP | S_IWOTH)) && !(status.st_mode & S_ISVTX)))
			return "another user may change a folder above it";
		if (strcmp(path, "/") == 0)
			return NULL;
	}
}

static const char *make_folder(const char *folder)
{
	struct statvfs system;
	struct stat status;

	if (strpbrk(folder, " :$"))
		return "LD_PRELOAD cannot name it";
	if ((mkdir(folder, FOLDER_MODE) < 0 && errno != EEXIST) || lstat(folder, &status) < 0 ||
	    statvfs(folder, &system) < 0)
		return strerror(errno);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
	    (status.st_mode & (S_IWGRP | S_IWOTH)))
		return "it is not a folder that only you may change";
	if (system.f_flag & ST_NOEXEC)
		return "it is mounted noexec";
	return chmod(folder, FOLDER_MODE) < 0 ? strerror(errno) : NULL;
}

/* It stays, as a process may outlive us. One that is in use is not replaced, or the daemon could
 * not open it. */
static const char *make_file(const char *path, size_t size)
{
	RS_AUTO_CLOSE int old = open(path, O_RDONLY | O_CLOEXEC);
	RS_AUTO_FREE uint8_t *bytes = must_get(malloc(size + 1));
	RS_CLEANUP(new_file_close) struct new_file file = { 0 };

	if (old >= 0 && read(old, bytes, size + 1) == (ssize_t)size &&
	    memcmp(bytes, preload_start, size) == 0) {
		futimens(old, NULL); /* for what cleans old files away */
		return NULL;
	}
	int reason = new_file_open(&file, path, FILE_PUBLIC);

	if (reason == 0)
		reason = new_file_fill(&file, preload_start, size);
	return reason ? strerror(reason) : NULL;
}

enum exit_status preload_unpack(char **path)
{
	const char *const parents[] = { getenv("TMPDIR"), "/tmp", "/var/tmp" };
	size_t size = (uintptr_t)preload_end - (uintptr_t)preload_start;
	RS_AUTO_FREE char *failure = NULL;

	for (size_t i = parents[0] && *parents[0] ? 0 : 1; i < RS_COUNT(parents); i++) {
		RS_AUTO_FREE char *parent = realpath(parents[i], NULL);
		const char *reason = parent ? check_parent(parent) : strerror(errno);
		RS_AUTO_FREE char *folder =
			formatted("%s/rootscan-%u", parent ? parent : parents[i], geteuid());

		reason = reason ? reason : make_folder(folder);
		*path = formatted("%s/" RS_PRELOAD_NAME "%08lx.so", folder,
				  crc32_z(0, preload_start, size));
		if (!reason && !(reason = make_file(*path, size)))
			return EXIT_DONE;
		failure = failure ? failure : formatted("%s: %s", folder, reason);
		free(*path);
	}
	*path = NULL;
	return fail(
		EXIT_FAILED,
		"--stacks cannot put its library in %s; set TMPDIR to a folder where only you may "
		"write and execute files",
		failure);
}

static void put_first(const char *variable, const char *value)
{
	const char *old = getenv(variable);
	RS_AUTO_FREE char *both = formatted("%s%s%s", value, old ? ":" : "", old ? old : "");

	need_memory(setenv(variable, both, true) == 0);
}

void preload_use(const char *path)
{
	put_first("LD_PRELOAD", path);
	/* AddressSanitizer would refuse to run behind us, though it gets every call. */
	put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
}
