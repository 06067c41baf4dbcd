#include "libthread/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "libthread/proc.h"

/* Opens for reading what `handle` (O_PATH, and consumed) names, if it is the mapped file. Looking
 * first keeps us from opening a device or a pipe that has since been put at its path. */
static int open_if_mapped(const struct rs_space *space, int handle,
			  const struct rs_mapping *mapping)
{
	RS_AUTO_CLOSE int owned = handle;
	struct stat status;

	/* Not the device: btrfs and overlayfs show another one in stat than in the mappings. */
	if (owned < 0 || fstat(owned, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_ino != mapping->inode)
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

int rs_files_open_mapped(const struct rs_space *space, const struct rs_mapping *mapping)
{
	/* This reaches deleted files too, but takes CAP_CHECKPOINT_RESTORE. */
	int fd = open_if_mapped(space,
				rs_proc_open(space->dir, O_PATH, "map_files/%" PRIx64 "-%" PRIx64,
					     mapping->range.start, mapping->range.end),
				mapping);

	/* The kernel gives a path from the root of the process's mount namespace if that is
	 * another, and from our root if the process is merely in a chroot. */
	if (fd < 0)
		fd = open_by_path(space, rs_proc_open(space->dir, O_PATH, "root"), mapping);
	if (fd < 0)
		fd = open_by_path(space, rs_proc_open(AT_FDCWD, O_PATH, "/"), mapping);
	return fd >= 0 ? fd
		       : open_if_mapped(space, rs_proc_open(space->dir, O_PATH, "exe"), mapping);
}

void rs_files_open(const struct rs_space *space, struct rs_image *image)
{
	for (size_t i = 0; i < image->mappings.count; i++) {
		const struct rs_mapping *mapping = &image->mappings.at[i];

		if ((mapping->access & (RS_EXECUTE | RS_SHARED)) != RS_EXECUTE ||
		    mapping->inode == 0 || rs_mapping_is_device(mapping) ||
		    rs_image_file(image, mapping) >= 0)
			continue;
		struct rs_mapped_file file = { mapping->device, mapping->inode,
					       rs_files_open_mapped(space, mapping) };

		if (file.fd >= 0 && !rs_array_push(&image->files, file))
			rs_close(&file.fd);
	}
}
