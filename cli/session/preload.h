/* Has the commands that we start record their allocations' stacks. */
#pragma once

#include "cli/output/status.h"

/* Puts the library that does so in a file, and gives its path, which the caller frees. Reports its
 * own failure. */
enum exit_status preload_unpack(char **path);

/* Changes the environment, so that what this process executes loads that file. */
void preload_use(const char *path);
