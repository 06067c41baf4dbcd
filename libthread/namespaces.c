#include "libthread/namespaces.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/util.h"

bool rs_namespace_same(int a, int b)
{
	struct stat first;
	struct stat second;

	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

bool rs_namespace_within(int inner, int outer, uid_t *owner)
{
	RS_AUTO_CLOSE int at = dup(inner);

	while (at >= 0 && !rs_namespace_same(at, outer)) {
		RS_AUTO_CLOSE int child = at;

		at = ioctl(child, NS_GET_PARENT);
		if (owner && ioctl(child, NS_GET_OWNER_UID, owner) < 0)
			return false;
	}
	return at >= 0;
}

bool rs_namespace_root_is(int dir, uid_t uid)
{
	struct rs_proc_text map;

	if (rs_proc_read(&map, dir, "uid_map") < 0)
		return false;
	/* Each line has an id inside, that id as we see it, and a count. */
	for (char *at = map.bytes; *at && *at != '\n'; at += *at == '\n') {
		unsigned long inside = strtoul(at, &at, 10);
		unsigned long outside = strtoul(at, &at, 10);

		if (strtoul(at, &at, 10) == 0)
			break;
		if (inside == 0)
			return outside == uid;
	}
	return false;
}

/* NSpid lists a task's ids from our namespace down to its own. Gives how many it read. */
static unsigned read_ids(const struct rs_proc_text *status, unsigned most, uint64_t *last)
{
	struct rs_cursor ids;
	unsigned count = 0;

	if (rs_proc_field(status, "NSpid", &ids))
		while (count < most && rs_cursor_number(&ids, 10, last))
			count++;
	return count;
}

unsigned rs_pid_depth(const struct rs_proc_text *status)
{
	uint64_t id;

	return (unsigned)rs_max(read_ids(status, UINT32_MAX, &id), 1) - 1;
}

pid_t rs_pid_at_depth(int tasks, pid_t tid, unsigned depth)
{
	struct rs_proc_text status;
	uint64_t id = 0;

	if (depth == 0)
		return tid;
	rs_proc_read(&status, tasks, "%d/status", tid);
	return read_ids(&status, depth + 1, &id) == depth + 1 ? (pid_t)id : 0;
}

pid_t rs_pid_find_thread(int tasks, pid_t id, unsigned depth)
{
	RS_AUTO_FREE struct rs_tids tids = { 0 };

	if (depth == 0)
		return id;
	rs_proc_list_threads(tasks, &tids);
	for (size_t i = 0; i < tids.count; i++)
		if (rs_pid_at_depth(tasks, tids.at[i], depth) == id)
			return tids.at[i];
	return 0;
}

bool rs_pid_is_within(int dir, int space)
{
	RS_AUTO_CLOSE int theirs = rs_proc_open(dir, 0, "ns/pid");

	return rs_namespace_within(theirs, space, NULL);
}

pid_t rs_pid_find(int space, unsigned depth, pid_t id)
{
	RS_AUTO_CLOSE int proc = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc");
	RS_AUTO_FREE struct rs_tids processes = { 0 };
	pid_t found = 0;

	rs_proc_list_threads(proc, &processes);
	for (size_t i = 0; found == 0 && i < processes.count; i++) {
		RS_AUTO_CLOSE int dir = rs_proc_open(proc, O_DIRECTORY, "%d", processes.at[i]);
		RS_AUTO_CLOSE int tasks =
			rs_pid_is_within(dir, space) ? rs_proc_open(dir, O_DIRECTORY, "task") : -1;

		found = tasks < 0 ? 0 : rs_pid_find_thread(tasks, id, depth);
	}
	return found;
}
