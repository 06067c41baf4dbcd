#include "libthread/headroom.h"

#include <fcntl.h>
#include <limits.h>

#include "base/util.h"
#include "libthread/proc.h"

/* The files of one limit, in the unified hierarchy or in a controller's own. */
struct limit {
	const char *controller;
	const char *most;
	const char *used;
	const char *droppable[2]; /* keys in memory.stat */
};

static uint64_t read_number(int group, const char *name, uint64_t otherwise)
{
	struct rs_proc_text text;
	uint64_t number;

	rs_proc_read(&text, group, "%s", name);
	struct rs_cursor in = rs_cursor_over(text.bytes, text.length);

	return rs_cursor_number(&in, 10, &number) ? number : otherwise;
}

static uint64_t droppable(int group, const struct limit *limit)
{
	struct rs_proc_text text;
	uint64_t sum = 0;
	uint64_t bytes;

	rs_proc_read(&text, group, "memory.stat");
	struct rs_cursor in = rs_cursor_over(text.bytes, text.length);

	for (struct rs_cursor line; rs_cursor_until(&in, '\n', &line);)
		if ((rs_cursor_literal(&line, limit->droppable[0]) ||
		     rs_cursor_literal(&line, limit->droppable[1])) &&
		    rs_cursor_number(&line, 10, &bytes))
			sum += bytes;
	return sum;
}

/* Every group from `path` up to the root has a say. In a container, only the root may exist. */
static uint64_t room_in_groups(struct rs_cursor path, const struct limit *limit)
{
	uint64_t room = UINT64_MAX;

	for (size_t length = rs_min(path.left, PATH_MAX);; length--) {
		if (length < path.left && path.at[length] != '/' && length > 0)
			continue;
		RS_AUTO_CLOSE int group =
			rs_proc_open(AT_FDCWD, O_DIRECTORY, "/sys/fs/cgroup/%s%.*s",
				     limit->controller, (int)length, (const char *)path.at);
		uint64_t most = read_number(group, limit->most, UINT64_MAX);

		if (most < INT64_MAX / 2) {
			uint64_t used = read_number(group, limit->used, 0);

			if (limit->droppable[0])
				used -= rs_min(used, droppable(group, limit));
			room = rs_min(room, most - rs_min(most, used));
		}
		if (length == 0)
			return room;
	}
}

static uint64_t room_under(int dir, const struct limit *limits, size_t count)
{
	struct rs_proc_text text;
	uint64_t room = UINT64_MAX;

	rs_proc_read(&text, dir, "cgroup");
	struct rs_cursor in = rs_cursor_over(text.bytes, text.length);

	for (struct rs_cursor line, id; rs_cursor_until(&in, '\n', &line);) {
		rs_cursor_until(&line, ':', &id);
		for (size_t i = 0; i < count; i++) {
			struct rs_cursor path = line;

			if (rs_cursor_literal(&path, limits[i].controller) &&
			    rs_cursor_literal(&path, ":"))
				room = rs_min(room, room_in_groups(path, &limits[i]));
		}
	}
	return room;
}

uint64_t rs_memory_headroom(int dir)
{
	static const struct limit limits[] = {
		{ "", "memory.max", "memory.current", { "inactive_file ", "active_file " } },
		{ "memory",
		  "memory.limit_in_bytes",
		  "memory.usage_in_bytes",
		  { "total_inactive_file ", "total_active_file " } },
	};
	struct rs_proc_text machine;

	rs_proc_read(&machine, AT_FDCWD, "/proc/meminfo");
	return rs_min(rs_proc_number(&machine, "MemAvailable", 10, UINT64_MAX / RS_KIB) * RS_KIB,
		      room_under(dir, limits, RS_COUNT(limits)));
}

uint64_t rs_task_headroom(int dir)
{
	static const struct limit limits[] = {
		{ "", "pids.max", "pids.current", { NULL } },
		{ "pids", "pids.max", "pids.current", { NULL } },
	};

	return room_under(dir, limits, RS_COUNT(limits));
}
