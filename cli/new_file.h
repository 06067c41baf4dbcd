/* A large file that only its owner can read, and that gets its name once it is whole. */
#pragma once

#include <stddef.h>

#include "cli/status.h"

struct new_file {
	const char *name; /* as the user gave it */
	int fd;
	char *path; /* with links followed; NULL for a pipe or a device, which is written as is */
	char *temporary; /* its name meanwhile, where a file cannot be without one */
	int janitor;     /* a socket to the process that removes that name if we die; or -1 */
};

/* These report their own failure. */

/* Close the file whatever the outcome. The name "-" is standard output. */
enum exit_status new_file_open(struct new_file *file, const char *name);
enum exit_status new_file_write(const struct new_file *file, const char *bytes, size_t size);
/* Puts it on the disk, in place of any file of that name. */
enum exit_status new_file_commit(struct new_file *file);

/* Without a commit, nothing is left of it. */
void new_file_close(struct new_file *file);
