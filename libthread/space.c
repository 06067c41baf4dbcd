#include "libthread/space.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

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
	rs_close(&space->maps);
	rs_array_free(&space->maps_text);
	rs_array_free(&space->mappings);
	rs_ranges_free(&space->unpinned);
}

void rs_space_inherit(struct rs_space *space, struct rs_space *earlier)
{
	space->maps_text = earlier->maps_text;
	space->mappings = earlier->mappings;
	space->unpinned = earlier->unpinned;
	space->seemed_forkable = earlier->seemed_forkable;
	earlier->maps_text = (struct rs_maps_text){ 0 };
	earlier->mappings = (struct rs_mappings){ 0 };
	earlier->unpinned = (struct rs_ranges){ 0 };
}

/* `failure` is a negative errno value. A thread that has ended has no mappings. */
static int fail_unless_ended(const struct rs_space *space, ssize_t failure, struct rs_error *err)
{
	if (failure == -ENOMEM)
		return rs_fail_memory(err);
	if (failure == -ESRCH || failure == -ENOENT || failure == -EACCES)
		return RS_OK;
	return rs_fail_os(err, (int)-failure, "cannot read the mappings of thread %d", space->tid);
}

/* Appends a step of the file. Gives its length, or a negative errno value. */
static ssize_t read_step(int fd, struct rs_maps_text *text)
{
	if (fd < 0)
		return fd;
	if (!rs_array_reserve(text, text->count + MAPS_STEP))
		return -ENOMEM;
	ssize_t got = rs_proc_read_all(fd, text->at + text->count, MAPS_STEP);

	text->count += got > 0 ? (size_t)got : 0;
	return got;
}

int rs_space_read_details(const struct rs_space *space,
			  int (*take)(void *context, struct rs_cursor line, struct rs_error *err),
			  void *context, struct rs_error *err)
{
	RS_AUTO_CLOSE int fd = rs_proc_open(space->dir, 0, "smaps");
	RS_AUTO_FREE struct rs_maps_text text = { 0 };
	ssize_t got;

	while ((got = read_step(fd, &text)) > 0) {
		const char *last = memrchr(text.at, '\n', text.count);
		size_t whole = last ? (size_t)(last + 1 - text.at) : 0;
		struct rs_cursor in = rs_cursor_over(text.at, whole);

		for (struct rs_cursor line; rs_cursor_until(&in, '\n', &line);)
			if (take(context, line, err) < 0)
				return err->code;
		text.count -= whole;
		memmove(text.at, text.at + whole, text.count);
	}
	return got < 0 ? fail_unless_ended(space, got, err) : RS_OK;
}

static int read_text(const struct rs_space *space, int fd, struct rs_maps_text *text,
		     struct rs_error *err)
{
	ssize_t got;

	text->count = 0;
	while ((got = read_step(fd, text)) == MAPS_STEP)
		;
	if (got >= 0)
		return RS_OK;
	text->count = 0;
	return fail_unless_ended(space, got, err);
}

int rs_space_read_text(const struct rs_space *space, const char *name, struct rs_maps_text *text,
		       struct rs_error *err)
{
	RS_AUTO_CLOSE int fd = rs_proc_open(space->dir, 0, "%s", name);

	return read_text(space, fd, text, err);
}

int rs_space_read_mappings(struct rs_space *space, struct rs_error *err)
{
	struct rs_maps_text *text = &space->maps_text;

	space->mappings.count = 0;
	bool is_open = space->maps >= 0 && lseek(space->maps, 0, SEEK_SET) == 0;

	if ((is_open ? read_text(space, space->maps, text, err)
		     : rs_space_read_text(space, "maps", text, err)) < 0)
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
