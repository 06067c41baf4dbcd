/* How a container opts in: by a file in its own root, which also says what to call it. */
#pragma once

#include <sys/types.h>

/* The file's first line, after that of a file `namespace` beside it; "" if it is empty, and NULL if
 * there is no such file. The caller frees it. */
char *mark_read(pid_t pid, const char *path);
