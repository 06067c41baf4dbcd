#include "tests/support/served.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

struct served served_start(const char *configuration)
{
	struct served served = { .folder = temporary_folder() };

	served.socket_path = format("%s/socket", served.folder);
	assert_int_equal(chmod(served.folder, 0755), 0);
	write_file(format("%s/config", served.folder), configuration);
	served.supervisor = process_start(
		ARGV("sh", "-c", "exec \"$0\" --socket $1/socket --config $1/config 2>$1/log",
		     build_path("rootscand"), served.folder));
	close(connect_when_listening(served.socket_path));
	return served;
}

struct rootscan_client *served_connect(const struct served *served)
{
	return connect_with((struct rootscan_connect_opts){ .socket_path = served->socket_path });
}

char *served_log(const struct served *served)
{
	return read_file(format("%s/log", served->folder));
}

pid_t newest_child(pid_t parent)
{
	RS_AUTO_CLOSE int fd =
		open(format("/proc/%d/task/%d/children", parent, parent), O_RDONLY | O_CLOEXEC);
	char list[4096] = "";
	pid_t newest = 0;

	if (fd < 0 || read(fd, list, sizeof list - 1) < 0)
		return 0;
	for (char *at = list; *at; at++)
		newest = (pid_t)strtol(at, &at, 10);
	return newest;
}

const char *descriptors_of(pid_t pid)
{
	DIR *folder = opendir(format("/proc/%d/fd", pid));
	const char *list = "";
	char name[PATH_MAX];

	assert_non_null(folder);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		ssize_t length = readlinkat(dirfd(folder), entry->d_name, name, sizeof name);

		if (length > 0)
			list = format("%s%.*s\n", list, (int)length, name);
	}
	closedir(folder);
	return list;
}

uint64_t status_number(pid_t pid, const char *key, int base)
{
	const char *field = strstr(read_file(format("/proc/%d/status", pid)), format("\n%s:", key));

	assert_non_null(field);
	return strtoull(field + strlen(key) + 2, NULL, base);
}

size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

void require_root(void)
{
	if (geteuid() == 0)
		return;
	print_message("this needs root\n");
	skip();
}

static void close_file(void *file)
{
	fclose(file);
}

void require_probes(void)
{
	require_root();
	FILE *turn = fopen("/sys/bus/event_source/devices/uprobe/type", "re");

	if (!turn) {
		print_message("the kernel has no uprobes\n");
		skip();
	}
	unsigned left = alarm(0);

	assert_int_equal(flock(fileno(defer(close_file, turn)), LOCK_EX), 0);
	alarm(left);
}

unsigned repetitions(unsigned quick, unsigned full)
{
	if (!getenv("ROOTSCAN_TEST_FULL"))
		return quick;
	alarm(0);
	return full;
}
