#include "libthread/space.h"

#include <errno.h>
#include <fcntl.h>

#include "libthread/proc.h"

enum {
	MAPS_STEP = 65536
};

int rs_space_open(struct rs_space *space, pid_t tid)
{
	*space = RS_NO_SPACE;
	space->tid = tid;
	space->dir = rs_proc_open(AT_FDCWD, O_DIRECTORY, "/proc/%d", tid);
	if (space->dir < 0)
		return space->dir;
	space->memory = rs_proc_open(space->dir, 0, "mem");
	if (space->memory < 0)
		return space->memory;
	space->pagemap = rs_proc_open(space->dir, 0, "pagemap");
	return space->pagemap < 0 ? space->pagemap : 0;
}

void rs_space_close(struct rs_space *space)
{
	rs_close(&space->dir);
	rs_close(&space->memory);
	rs_close(&space->pagemap);
	rs_array_free(&space->maps_text);
	rs_array_free(&space->mappings);
	rs_ranges_free(&space->unpinned);
}

void rs_space_inherit(struct rs_space *space, struct rs_space *earlier)
{
	space->maps_text = earlier->maps_text;
	space->mappings = earlier->mappings;
	space->unpinned = earlier->unpinned;
	earlier->maps_text = (struct rs_maps_text){ 0 };
	earlier->mappings = (struct rs_mappings){ 0 };
	earlier->unpinned = (struct rs_ranges){ 0 };
}

int rs_space_read_text(const struct rs_space *space, const char *name, struct rs_maps_text *text,
		       struct rs_error *err)
{
	RS_AUTO_CLOSE int fd = rs_proc_open(space->dir, 0, "%s", name);
	ssize_t got = fd;

	for (text->count = 0; got >= 0; text->count += (size_t)got) {
		if (!rs_array_reserve(text, text->count + MAPS_STEP))
			return rs_fail_memory(err);
		got = rs_proc_read_all(fd, text->at + text->count, MAPS_STEP);
		if (got >= 0 && got < MAPS_STEP) {
			text->count += (size_t)got;
			return RS_OK;
		}
	}
	text->count = 0;
	if (got == -ESRCH || got == -ENOENT || got == -EACCES)
		return RS_OK;
	return rs_fail_os(err, (int)-got, "cannot read the mappings of thread %d", space->tid);
}

int rs_space_read_mappings(struct rs_space *space, struct rs_error *err)
{
	struct rs_maps_text *text = &space->maps_text;

	space->mappings.count = 0;
	if (rs_space_read_text(space, "maps", text, err) < 0)
		return err->code;
	return rs_mappings_parse(&space->mappings, text->at, text->count, err);
}

size_t rs_space_touch(const struct rs_space *space, uint64_t address, void *into, size_t length)
{
	size_t done = 0;

	while (done < length && address + done <= INT64_MAX) {
		ssize_t got = pread(space->memory, (char *)into + done, length - done,
				    (off_t)(address + done));

		if (got <= 0)
			break;
		done += (size_t)got;
	}
	return done;
}

bool rs_space_lives(const struct rs_space *space)
{
	/* A hole gives EIO, and only a space that is gone gives the end of the file. */
	ssize_t got = pread(space->memory, &(char){ 0 }, 1, 0);

	return got > 0 || (got < 0 && errno == EIO);
}
