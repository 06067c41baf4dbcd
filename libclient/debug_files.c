#include "libclient/debug_files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cursor.h"

enum {
	MIN_BUILD_ID = 2,
	MAX_BUILD_ID = 64,
};

struct search {
	const char *debug_path;
	const char *root; /* of the file system that is being searched: "" for our own */
	uint32_t to_skip;
	int fd; /* or as rs_open_debug_file() has it */
	struct rs_candidate *candidate;
};

/* A descriptor, or a negated errno value. */
static int open_elf(const char *path)
{
	struct stat status;
	char magic[SELFMAG];

	/* Opening a device can have effects, so look first; and again, in case it was swapped. */
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return -ENOENT;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return -errno;
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < SELFMAG ||
	    pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		rs_close(&fd);
	return fd < 0 ? -ENOEXEC : fd;
}

/* The path is the real one, since a link to dwz's file starts from there. */
static void take(struct search *search, int fd, const char *path)
{
	char *real = search->candidate->path;
	char link[sizeof "/proc/self/fd/2147483647"];

	search->fd = fd;
	search->candidate->error = 0;
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	ssize_t length = readlink(link, real, PATH_MAX - 1);

	if (length > 0)
		real[length] = '\0';
	else
		snprintf(real, PATH_MAX, "%s", path);
}

__attribute__((format(printf, 2, 3))) static void consider(struct search *search,
							   const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	if (search->fd != -1)
		return;
	va_start(arguments, format);
	int length = vsnprintf(path, sizeof path, format, arguments);

	va_end(arguments);
	if (length < 0 || (size_t)length >= sizeof path)
		return;
	int fd = open_elf(path);
	const char *suffix = strrchr(path, '.');

	if (fd >= 0 && search->to_skip > 0) {
		search->to_skip--;
		close(fd);
	} else if (fd >= 0) {
		take(search, fd, path);
	} else if (fd == -EMFILE) {
		search->fd = fd;
	} else if (fd != -ENOENT && !search->candidate->error && suffix &&
		   (strcmp(suffix, ".debug") == 0 || strcmp(suffix, ".dbg") == 0)) {
		/* Of other files, the daemon is not to learn even that they exist. */
		memcpy(search->candidate->path, path, (size_t)length + 1);
		search->candidate->error = (uint32_t)-fd;
	}
}

/* Considers `folder`/`name` below each folder of the debug path. */
static void consider_below(struct search *search, const char *folder, const char *name)
{
	struct rs_cursor tops = rs_cursor_over(search->debug_path, strlen(search->debug_path));
	struct rs_cursor top;

	while (tops.left > 0 && rs_cursor_until(&tops, ':', &top))
		if (top.left > 0)
			consider(search, "%s%.*s%s/%s", search->root, (int)top.left,
				 (const char *)top.at, folder, name);
}

static void search_by_build_id(struct search *search, const uint8_t *id, size_t size)
{
	char name[(size_t)2 * MAX_BUILD_ID + sizeof "/.debug"];
	size_t used = 0;

	if (size < MIN_BUILD_ID || size > MAX_BUILD_ID)
		return;
	for (size_t i = 0; i < size; i++)
		used += (size_t)snprintf(name + used, sizeof name - used, "%02x%s", id[i],
					 i == 0 ? "/" : "");
	memcpy(name + used, ".debug", sizeof ".debug");
	consider_below(search, "/.build-id", name);
}

static bool climbs(const char *path)
{
	return RS_BEGINS(path, "../") || strstr(path, "/../");
}

/* dwz links to its shared file by a path, of which only the part below .dwz is believed. */
static void search_by_alt_link(struct search *search, const char *link)
{
	const char *below = strstr(link, ".dwz/");

	if (below && !climbs(below))
		consider_below(search, "/.dwz", below + strlen(".dwz/"));
}

static void search_by_name(struct search *search, const char *folder, const char *name)
{
	consider(search, "%s%s/%s", search->root, folder, name);
	consider(search, "%s%s/.debug/%s", search->root, folder, name);
	consider_below(search, folder, name);
	consider_below(search, "", name);
}

static void search_everywhere(struct search *search, const struct rs_need_file *need)
{
	const char *slash = strrchr(need->link, '/');
	const char *link = slash ? slash + 1 : need->link;
	const char *folder_end = strrchr(need->path, '/');
	char folder[PATH_MAX];
	char usual[NAME_MAX + sizeof ".debug"];

	search_by_build_id(search, need->build_id, need->build_id_size);
	search_by_alt_link(search, need->link);
	if (need->path[0] != '/' || !folder_end || folder_end - need->path >= PATH_MAX ||
	    climbs(need->path))
		return;
	*(char *)mempcpy(folder, need->path, (size_t)(folder_end - need->path)) = '\0';
	if (*link)
		search_by_name(search, folder, link);
	/* A recording has no link, nor has a program that was merely stripped. A build id makes it
	 * safe to guess: the usual name, and a copy that was not stripped. */
	if (need->build_id_size < MIN_BUILD_ID)
		return;
	snprintf(usual, sizeof usual, "%s.debug", folder_end + 1);
	if (!*link)
		search_by_name(search, folder, usual);
	consider_below(search, "", folder_end + 1);
}

static bool has_own_mounts(pid_t pid)
{
	char path[sizeof "/proc/-2147483648/ns/mnt"];
	struct stat theirs;
	struct stat ours;

	snprintf(path, sizeof path, "/proc/%d/ns/mnt", pid);
	return stat(path, &theirs) == 0 && stat("/proc/self/ns/mnt", &ours) == 0 &&
	       theirs.st_ino != ours.st_ino;
}

int rs_open_debug_file(const struct rs_debug_places *places, const struct rs_need_file *need,
		       struct rs_candidate *candidate)
{
	struct search search = { places->debug_path, "", need->attempt, -1, candidate };
	const char *sysroot = places->sysroot;
	char process_root[sizeof "/proc/-2147483648/root"];

	if (need->kind == RS_NEED_BINARY && *sysroot && need->path[0] == '/' &&
	    (strcmp(sysroot, "/") == 0 || !climbs(need->path))) {
		consider(&search, "%s%s", sysroot, need->path);
		consider(&search, "%s%s", sysroot, strrchr(need->path, '/'));
	}
	if (need->kind != RS_NEED_DEBUG)
		return search.fd;
	search_everywhere(&search, need);
	/* Then where the target's own debugger would look. */
	snprintf(process_root, sizeof process_root, "/proc/%d/root", places->pid);
	search.root = *sysroot ? sysroot : process_root;
	search.debug_path = *sysroot ? RS_DEFAULT_DEBUG_PATH ":/" : RS_DEFAULT_DEBUG_PATH;
	if (*sysroot ? strcmp(sysroot, "/") != 0 : has_own_mounts(places->pid))
		search_everywhere(&search, need);
	return search.fd;
}
