/* Finds the separate debug files that the daemon asks for. */
#pragma once

#include "protocol/wire.h"

/* Opens the candidate that `need` numbers, or gives -1; or -EMFILE if it exists and we have no
 * descriptor for it. Nothing in `need` is trusted: its names only fill in fixed patterns, and only
 * regular ELF files count. Binaries are given only under a `sysroot`. Does not allocate or lock. */
int rs_open_debug_file(const char *debug_path, const char *sysroot,
		       const struct rs_need_file *need);
