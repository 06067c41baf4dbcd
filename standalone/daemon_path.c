#include "libclient/daemon_path.h"

#include <stdio.h>

/* This very file, even if it has been moved or deleted. */
bool rs_daemon_path(char path[PATH_MAX])
{
	return snprintf(path, PATH_MAX, "/proc/self/exe") > 0;
}
