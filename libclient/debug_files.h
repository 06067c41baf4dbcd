/* Finds the separate debug files that the daemon asks for. */
#pragma once

#include <limits.h>

#include "protocol/wire.h"

#define RS_DEFAULT_DEBUG_PATH "/usr/lib/debug"

struct rs_debug_places {
	char debug_path[PATH_MAX];
	char sysroot[PATH_MAX]; /* "" unless the image is a file's, or has stacks */
	pid_t pid;              /* otherwise: the process, which may have its own mounts */
};

/* As in struct rs_found_file. */
struct rs_candidate {
	char path[PATH_MAX];
	uint32_t error;
};

/* Opens the candidate that `need` numbers, or gives -1; or -EMFILE if it exists and we have no
 * descriptor for it. Nothing in `need` is trusted: its names only fill in fixed patterns, and only
 * regular ELF files count. Binaries are given only under a sysroot. Does not allocate or lock. */
int rs_open_debug_file(const struct rs_debug_places *places, const struct rs_need_file *need,
		       struct rs_candidate *candidate);
