/* Every file that we write. It takes the place of an old one only once it is whole; a pipe, a
 * device or a descriptor such as "-" is written as it is. A zeroed one is closed. */
#pragma once

#include <stddef.h>

#include "cli/files/place.h"
#include "cli/files/temporary_name.h"
#include "cli/output/status.h"

enum file_readers {
	FILE_PRIVATE = 0600, /* for all that may quote a target */
	FILE_PUBLIC = 0644
};

struct new_file {
	const char *name; /* as the user gave it */
	enum file_readers readers;
	struct place place;
	int fd;
	bool is_stream; /* what is written has arrived, and a commit does nothing */
	int fixed;      /* an old file that cannot be renamed over, and gets a copy; or -1 */
	struct temporary_name temporary;
};

/* These give 0 or an errno value. */

/* Close the file whatever the outcome. */
int new_file_open(struct new_file *file, const char *name, enum file_readers readers);
/* Puts what was written to `fd` on the disk, under the file's name. */
int new_file_commit(struct new_file *file);
/* Writes and commits. */
int new_file_fill(struct new_file *file, const void *bytes, size_t size);

/* Reports the failure, if `reason` is one. */
enum exit_status new_file_outcome(const struct new_file *file, int reason);
/* Opens a private file for what no terminal should get, and reports its own failure. */
enum exit_status new_file_open_binary(struct new_file *file, const char *name);

/* Without a commit, nothing is left of it. */
void new_file_close(struct new_file *file);

/* For a file that the shell has made for us. One with other contents, such as a log, is not ours.
 */
void make_private_if_empty(int fd);
