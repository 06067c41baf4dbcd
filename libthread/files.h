/* Opening the files that a process maps. */
#pragma once

#include "libimage/image.h"
#include "libthread/space.h"

/* Adds to the image the files of code that it lacks. One that cannot be opened is left out: its
 * pages can still be read from the process. */
void rs_files_open(const struct rs_space *space, struct rs_image *image);

/* The regular file behind any mapping, for reading; or a negative number. */
int rs_files_open_mapped(const struct rs_space *space, const struct rs_mapping *mapping);

/* Spares a run of mappings of one file its opening for each. A zeroed one is empty. Keep it only
 * briefly: while it is open, the file's memory outlives the process's use of it. */
struct rs_last_file {
	struct rs_mapped_file file;
	const char *name; /* a System V segment's inode is its id, which another file may have */
};

/* As rs_files_open_mapped(), but the descriptor remains `last`'s. */
int rs_last_file_get(struct rs_last_file *last, const struct rs_space *space,
		     const struct rs_mapping *mapping);
void rs_last_file_close(struct rs_last_file *last);
