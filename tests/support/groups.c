#include "tests/support/groups.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/files.h"
#include "tests/support/test.h"

static void remove_group(void *path)
{
	for (int tries = 0; rmdir(path) < 0 && errno == EBUSY && tries < 500; tries++)
		usleep(10000);
}

const char *group_start(const char *controller, const char *file, const char *old_file)
{
	char *groups = read_file("/proc/self/cgroup");
	char *own = old_file ? strstr(groups, format(":%s:", controller)) : NULL;
	const char *hierarchy = own ? controller : "";

	if (!own && access("/sys/fs/cgroup/unified", F_OK) == 0)
		hierarchy = "unified";
	file = own ? old_file : file;
	own = own ? own : strstr(groups, "0::/");
	if (!own)
		skip();
	strsep(&own, "/");
	char *group = format("/sys/fs/cgroup/%s/%s/rootscan-test-%d", hierarchy, strsep(&own, "\n"),
			     getpid());
	const char *path = format("%s/%s", group, file);

	if (mkdir(group, 0755) < 0)
		skip();
	defer(remove_group, group);
	if (access(path, W_OK) < 0)
		skip();
	return path;
}

void group_add(const char *file, pid_t pid)
{
	write_file(format("%.*s/cgroup.procs", (int)(strrchr(file, '/') - file), file),
		   format("%d", pid));
}
