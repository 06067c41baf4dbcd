#include "libclient/scratch.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/util.h"

/* Its name goes before anything is written, since it will hold a process's secrets. */
static int open_in(const char *folder)
{
	char path[PATH_MAX];
	struct statfs system;

	if (!folder || statfs(folder, &system) < 0 || system.f_type == TMPFS_MAGIC ||
	    system.f_type == RAMFS_MAGIC ||
	    snprintf(path, sizeof path, "%s/.rootscan-XXXXXX", folder) >= PATH_MAX)
		return -1;
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd >= 0 && unlink(path) < 0)
		rs_close(&fd);
	return fd;
}

int rs_open_scratch(void)
{
	const char *const folders[] = { secure_getenv("TMPDIR"), "/var/tmp", "/tmp" };
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < RS_COUNT(folders); i++)
		fd = open_in(folders[i]);
	return fd;
}
