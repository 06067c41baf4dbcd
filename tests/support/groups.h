/* Control groups for a test's processes. */
#pragma once

#include <sys/types.h>

/* A new group below our own, whose limits therefore still hold. Skips the test if there can be none
 * with that file, which the controller's own hierarchy calls `old_file`. Gives the file's path. */
const char *group_start(const char *controller, const char *file, const char *old_file);

/* `file` is any of the group's. */
void group_add(const char *file, pid_t pid);
