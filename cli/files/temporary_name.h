/* A name for a file that is removed when we end, even by SIGKILL. A zeroed one is none. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct temporary_name {
	char *path;
	pid_t janitor; /* the process that removes it */
	int socket;    /* once this is closed */
};

/* False, with errno, on failure. Release the name whatever the outcome. */
bool temporary_name_reserve(struct temporary_name *name, const char *folder);
/* Removes the file, if it still has that name. */
void temporary_name_release(struct temporary_name *name);
