#include "libthread/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "libthread/proc.h"

enum {
	MOST_DESCRIPTORS = 4096 /* to search, since that may happen in the pause */
};

/* Opens for reading what `handle` (O_PATH, and consumed) names, if it is the mapped file. Looking
 * first keeps us from opening a device or a pipe that has since been put at its path. */
static int open_if_mapped(const struct rs_space *space, int handle,
			  const struct rs_mapping *mapping)
{
	RS_AUTO_CLOSE int owned = handle;
	struct stat status;

	/* On a disk, not the device: btrfs and overlayfs show another one in the mappings. */
	if (owned < 0 || fstat(owned, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_ino != mapping->inode ||
	    (rs_mapping_is_memory_file(mapping) && status.st_dev != mapping->device))
		return -1;
	return rs_identity_reopen(space->reader, owned);
}

struct path {
	int from;
	const char *text;
};

static int look_up(const void *argument)
{
	const struct path *path = argument;

	return rs_proc_open(path->from, O_PATH, ".%s", path->text);
}

/* The process chooses its paths and where they lead, so they are followed with the reader's rights.
 */
static int open_by_path(const struct rs_space *space, int root, const struct rs_mapping *mapping)
{
	RS_AUTO_CLOSE int owned = root;

	return open_if_mapped(
		space,
		rs_identity_run(space->reader, look_up, &(struct path){ owned, mapping->name }),
		mapping);
}

static bool leads_to(int descriptors, int number, const char *name)
{
	char entry[16];
	char link[PATH_MAX];

	snprintf(entry, sizeof entry, "%d", number);
	ssize_t length = readlinkat(descriptors, entry, link, sizeof link);

	return length == (ssize_t)strlen(name) && memcmp(link, name, (size_t)length) == 0;
}

/* For a memfd or a deleted file that the process keeps open. Names are compared first, since a
 * look at any other file could wait for its file system. */
static int open_by_descriptor(const struct rs_space *space, const struct rs_mapping *mapping)
{
	RS_AUTO_CLOSE int descriptors = rs_proc_open(space->dir, O_DIRECTORY, "fd");
	struct rs_proc_text status;
	int fd = -1;

	rs_proc_read(&status, space->dir, "status");
	int count = (int)rs_min(rs_proc_number(&status, "FDSize", 10, 0), MOST_DESCRIPTORS);

	for (int i = 0; fd < 0 && i < count; i++)
		if (leads_to(descriptors, i, mapping->name))
			fd = open_if_mapped(space, rs_proc_open(descriptors, O_PATH, "%d", i),
					    mapping);
	return fd;
}

int rs_files_open_mapped(const struct rs_space *space, const struct rs_mapping *mapping)
{
	/* This reaches deleted files too, but takes CAP_CHECKPOINT_RESTORE. */
	int fd = open_if_mapped(space,
				rs_proc_open(space->dir, O_PATH, "map_files/%" PRIx64 "-%" PRIx64,
					     mapping->range.start, mapping->range.end),
				mapping);

	if (rs_mapping_is_nameless_memory(mapping))
		return fd;
	/* The kernel gives a path from the root of the process's mount namespace if that is
	 * another, and from our root if the process is merely in a chroot. */
	if (fd < 0)
		fd = open_by_path(space, rs_proc_open(space->dir, O_PATH, "root"), mapping);
	if (fd < 0)
		fd = open_by_path(space, rs_proc_open(AT_FDCWD, O_PATH, "/"), mapping);
	if (fd < 0)
		fd = open_if_mapped(space, rs_proc_open(space->dir, O_PATH, "exe"), mapping);
	if (fd < 0 && ((mapping->access & RS_SHARED) || rs_mapping_is_memory_file(mapping)))
		fd = open_by_descriptor(space, mapping);
	return fd;
}

int rs_last_file_get(struct rs_last_file *last, const struct rs_space *space,
		     const struct rs_mapping *mapping)
{
	struct rs_mapped_file *file = &last->file;

	if (!last->name || file->device != mapping->device || file->inode != mapping->inode ||
	    strcmp(last->name, mapping->name) != 0) {
		rs_last_file_close(last);
		*file = (struct rs_mapped_file){ mapping->device, mapping->inode,
						 rs_files_open_mapped(space, mapping) };
		last->name = mapping->name;
	}
	return file->fd;
}

void rs_last_file_close(struct rs_last_file *last)
{
	if (last->name)
		rs_close(&last->file.fd);
	last->name = NULL;
}

void rs_files_open(const struct rs_space *space, struct rs_image *image)
{
	for (size_t i = 0; i < image->mappings.count; i++) {
		const struct rs_mapping *mapping = &image->mappings.at[i];

		if ((mapping->access & (RS_EXECUTE | RS_SHARED)) != RS_EXECUTE ||
		    mapping->inode == 0 || rs_mapping_is_device(mapping) ||
		    rs_mapped_files_find(&image->files, mapping) >= 0)
			continue;
		struct rs_mapped_file file = { mapping->device, mapping->inode,
					       rs_files_open_mapped(space, mapping) };

		if (file.fd >= 0 && !rs_array_push(&image->files, file))
			rs_close(&file.fd);
	}
}
