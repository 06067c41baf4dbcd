#include "libclient/debug_files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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
	uint32_t to_skip;
	int fd; /* or as rs_open_debug_file() has it */
};

static int open_elf(const char *path)
{
	struct stat status;
	char magic[SELFMAG];

	/* Opening a device can have effects, so look first; and again, in case it was swapped. */
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return errno == EMFILE ? -EMFILE : -1;
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < SELFMAG ||
	    pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		rs_close(&fd);
	return fd;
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
	search->fd = open_elf(path);
	if (search->fd >= 0 && search->to_skip > 0) {
		search->to_skip--;
		rs_close(&search->fd);
	}
}

/* Considers `folder`/`name` below each folder of the debug path. */
static void consider_below(struct search *search, const char *folder, const char *name)
{
	struct rs_cursor roots = rs_cursor_over(search->debug_path, strlen(search->debug_path));
	struct rs_cursor root;

	while (roots.left > 0 && rs_cursor_until(&roots, ':', &root))
		if (root.left > 0)
			consider(search, "%.*s%s/%s", (int)root.left, (const char *)root.at, folder,
				 name);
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

static void search_by_link(struct search *search, const char *module, const char *link)
{
	const char *slash = strrchr(link, '/');
	const char *name = slash ? slash + 1 : link;
	const char *folder_end = strrchr(module, '/');
	char folder[PATH_MAX];

	if (!*name || module[0] != '/' || !folder_end || folder_end - module >= PATH_MAX ||
	    climbs(module))
		return;
	*(char *)mempcpy(folder, module, (size_t)(folder_end - module)) = '\0';
	consider(search, "%s/%s", folder, name);
	consider(search, "%s/.debug/%s", folder, name);
	consider_below(search, folder, name);
}

int rs_open_debug_file(const char *debug_path, const char *sysroot, const struct rs_need_file *need)
{
	struct search search = { .debug_path = debug_path, .to_skip = need->attempt, .fd = -1 };

	if (need->kind == RS_NEED_BINARY && *sysroot && need->path[0] == '/' &&
	    !climbs(need->path)) {
		consider(&search, "%s%s", sysroot, need->path);
		consider(&search, "%s%s", sysroot, strrchr(need->path, '/'));
	}
	if (need->kind != RS_NEED_DEBUG)
		return search.fd;
	search_by_build_id(&search, need->build_id, need->build_id_size);
	search_by_alt_link(&search, need->link);
	search_by_link(&search, need->path, need->link);
	return search.fd;
}
