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
	const char *const
		*cache; /* keys in memory.stat: two that can be dropped, less two that are dirty */
	uint64_t (*measure)(int group, const struct limit *limit);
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
	uint64_t bytes[4] = { 0 };

	rs_proc_read(&text, group, "memory.stat");
	struct rs_cursor in = rs_cursor_over(text.bytes, text.length);

	for (struct rs_cursor line; rs_cursor_until(&in, '\n', &line);)
		for (size_t i = 0; i < RS_COUNT(bytes); i++)
			if (rs_cursor_literal(&line, limit->cache[i]))
				rs_cursor_number(&line, 10, &bytes[i]);
	return bytes[0] + bytes[1] - rs_min(bytes[0] + bytes[1], bytes[2] + bytes[3]);
}

static uint64_t unused(int group, const struct limit *limit)
{
	uint64_t most = read_number(group, limit->most, UINT64_MAX);

	if (most >= INT64_MAX / 2)
		return UINT64_MAX;
	uint64_t used = read_number(group, limit->used, 0);

	if (limit->cache)
		used -= rs_min(used, droppable(group, limit));
	return most - rs_min(most, used);
}

/* No room at all if the file `most` begins with the text `used`. */
static uint64_t unless_set(int group, const struct limit *limit)
{
	struct rs_proc_text text;

	rs_proc_read(&text, group, "%s", limit->most);
	return RS_BEGINS(text.bytes, limit->used) ? 0 : UINT64_MAX;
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

		room = rs_min(room, limit->measure(group, limit));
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

uint64_t rs_group_headroom(int dir)
{
	static const char *const cache[] = { "inactive_file ", "active_file ", "file_dirty ",
					     "file_writeback " };
	static const char *const old_cache[] = { "total_inactive_file ", "total_active_file ",
						 "total_dirty ", "total_writeback " };
	static const struct limit limits[] = {
		{ "", "memory.max", "memory.current", cache, unused },
		{ "", "memory.high", "memory.current", cache, unused },
		{ "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", old_cache, unused },
		{ "memory", "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes", old_cache,
		  unused },
	};

	return room_under(dir, limits, RS_COUNT(limits));
}

/* By default systemd stops a service in which the OOM killer has struck. Only the unified hierarchy
 * tells it of that. */
static bool is_in_service(int dir)
{
	struct rs_proc_text text;

	rs_proc_read(&text, dir, "cgroup");
	return !strstr(text.bytes, ":memory:") && strstr(text.bytes, ".service\n");
}

bool rs_group_survives_kill(int dir)
{
	static const struct limit settings[] = {
		{ "", "memory.oom.group", "1", NULL, unless_set },
		{ "memory", "memory.oom_control", "oom_kill_disable 1", NULL, unless_set },
	};

	return room_under(dir, settings, RS_COUNT(settings)) != 0 && !is_in_service(dir);
}

uint64_t rs_memory_headroom(int dir)
{
	struct rs_proc_text machine;

	rs_proc_read(&machine, AT_FDCWD, "/proc/meminfo");
	return rs_min(rs_proc_number(&machine, "MemAvailable", 10, UINT64_MAX / RS_KIB) * RS_KIB,
		      rs_group_headroom(dir));
}

uint64_t rs_task_headroom(int dir)
{
	static const struct limit limits[] = {
		{ "", "pids.max", "pids.current", NULL, unused },
		{ "pids", "pids.max", "pids.current", NULL, unused },
	};

	return room_under(dir, limits, RS_COUNT(limits));
}
