#include "libthread/space.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "arch/x86_64/abi.h"
#include "libthread/proc.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
/* A page of MADV_GUARD_INSTALL shows as swapped, but holds nothing. */
#define PAGEMAP_GUARD (UINT64_C(1) << 58)

enum {
	PAGEMAP_BATCH = 4096,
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
}

int rs_space_read_mappings(const struct rs_space *space, struct rs_maps_text *text,
			   struct rs_mappings *mappings, struct rs_error *err)
{
	RS_AUTO_CLOSE int fd = rs_proc_open(space->dir, 0, "maps");
	ssize_t got = fd;

	mappings->count = 0;
	for (text->count = 0; got >= 0; text->count += (size_t)got) {
		if (!rs_array_reserve(text, text->count + MAPS_STEP))
			return rs_fail_memory(err);
		got = rs_proc_read_all(fd, text->at + text->count, MAPS_STEP);
		if (got >= 0 && got < MAPS_STEP) {
			text->count += (size_t)got;
			return rs_mappings_parse(mappings, text->at, text->count, err);
		}
	}
	text->count = 0;
	if (got == -ESRCH || got == -ENOENT || got == -EACCES)
		return RS_OK;
	return rs_fail_os(err, (int)-got, "cannot read the mappings of thread %d", space->tid);
}

int rs_space_existing(const struct rs_space *space, struct rs_range range, struct rs_ranges *pages,
		      struct rs_error *err)
{
	uint64_t entries[PAGEMAP_BATCH];

	for (uint64_t page = range.start / RS_PAGE; page < range.end / RS_PAGE;) {
		size_t wanted = rs_min(PAGEMAP_BATCH, range.end / RS_PAGE - page);
		ssize_t got = pread(space->pagemap, entries, wanted * sizeof *entries,
				    (off_t)(page * sizeof *entries));

		if (got < 0)
			return rs_fail_os(err, errno, "cannot read the page map of thread %d",
					  space->tid);
		if (got == 0)
			return rs_fail(err, RS_EAGAIN,
				       "the process ended or replaced its program; try again");
		for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, page++)
			if ((entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)) &&
			    !(entries[i] & PAGEMAP_GUARD) &&
			    !rs_ranges_add(pages, (struct rs_range){ page * RS_PAGE,
								     (page + 1) * RS_PAGE }))
				return rs_fail_memory(err);
	}
	return RS_OK;
}

size_t rs_space_read(const struct rs_space *space, uint64_t address, void *into, size_t length)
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

static bool begins(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool rs_mapping_is_device(const struct rs_mapping *mapping)
{
	static const char *const memory[] = { "/dev/zero", "/dev/shm/",   "/dev/hugepages",
					      "[heap]",    "[stack]",     "[vdso]",
					      "[anon:",    "[anon_shmem:" };
	const char *name = mapping->name;

	for (size_t i = 0; i < RS_COUNT(memory); i++)
		if (begins(name, memory[i]))
			return false;
	/* What is no path is the kernel's: [vvar], anon_inode:[io_uring], socket:[1]. */
	return name[0] != '\0' &&
	       (name[0] != '/' || begins(name, "/dev/") || begins(name, "/sys/") ||
		begins(name, "/proc/") || begins(name, "/dmabuf:") || begins(name, "/[aio]") ||
		begins(name, "/secretmem"));
}
