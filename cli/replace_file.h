/* Writing a file so that it has all of its old contents or all of the new, whatever happens. */
#pragma once

#include <stddef.h>

/* Keeps the file's permissions, and its owner if we may. Returns 0, or the reason as an errno. */
int replace_file(const char *path, const char *contents, size_t size);
/* The same, but everyone may read it, whatever the old file and the umask say. */
int replace_public_file(const char *path, const char *contents, size_t size);
